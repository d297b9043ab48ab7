"""COCO's panoptic form: a PNG of segment ids, and JSON that gives each id its class."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mmgvps.errors import InputError
from mmgvps.io.files import blaming, some
from mmgvps.io.label_maps import check_16_bits, read_rgb_codes, write_rgb_codes
from mmgvps.structures.panoptic import VOID, Runs, classes_of, segments_of
from mmgvps.structures.video import Source


def _compact(record: dict[str, Any]) -> dict[str, Any]:
    if "segments_info" in record:
        rows = [(s["id"], s["category_id"], s.get("iscrowd", 0)) for s in record["segments_info"]]
        record["segments_info"] = np.array([(0, VOID, 0), *sorted(rows)], np.int64)
    return record


def read_panoptic_json(path: Path) -> Any:
    """The file's content, with each `segments_info` as a sorted array of (id, class, is crowd)."""
    with blaming(path, KeyError, TypeError):
        return json.loads(path.read_bytes(), object_hook=_compact)


def _read_segments(table: np.ndarray, path: Path) -> Runs:
    codes = read_rgb_codes(path)
    ids, classes, crowds = table[
        np.searchsorted(table[:, 0], codes.values).clip(max=len(table) - 1)
    ].T
    if (ids != codes.values).any():
        unlisted = some(np.setdiff1d(codes.values, table[:, 0]))
        raise InputError(f"{path}: has segment ids that its JSON entry lacks: {unlisted}")
    if classes.min() < 0 or classes.max() > VOID:
        raise InputError(f"{path}: its JSON entry has a category id outside 0 to {VOID}")
    return codes.map(lambda _: segments_of(classes, ids * (crowds == 0)))


def segments_source(path: Path, annotation: dict[str, Any]) -> Source[Runs]:
    """The segments of one PNG, each with its id as its track. Stated areas are never used."""
    return Source(path, partial(_read_segments, annotation["segments_info"]))


def write_segments(path: Path, segments: Runs) -> list[dict[str, Any]]:
    """Write the PNG and return its `segments_info`. An id is 256 * track + class + 1."""
    check_16_bits(path, segments)
    ids = segments.map(lambda values: np.where(classes_of(values) == VOID, 0, values + 1))
    write_rgb_codes(path, ids)
    regions = zip(*(column.tolist() for column in ids.regions()), strict=True)
    return [
        {
            "id": id_,
            "category_id": int(classes_of(id_ - 1)),
            "iscrowd": 0,
            "area": area,
            "bbox": [x1, y1, x2 - x1, y2 - y1],
        }
        for id_, area, (x1, y1, x2, y2) in regions
        if id_
    ]
