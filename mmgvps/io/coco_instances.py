"""COCO's instance form, as COCO, CVAT and Datumaro write it. pycocotools handles the masks."""

from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from pycocotools import mask as rle

from mmgvps.errors import InputError
from mmgvps.io.files import blaming, read_json
from mmgvps.io.images import check_size
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import Runs

Record = dict[str, Any]


@dataclass(frozen=True)
class Annotation:
    category: str
    corners: tuple[float, ...] | None  # x1, y1, x2, y2
    segmentation: Any  # polygons or run lengths; false if there are none
    track: int  # from 1; 0 if the file has none
    crowd: bool

    def mask(self, shape: tuple[int, int]) -> np.ndarray:
        code = self.segmentation
        if isinstance(code, list):
            # pycocotools would take four numbers for a box, and walks every pixel of an outline.
            limit = 4 * max(shape)
            polygons = [np.clip(p, -limit, limit).tolist() for p in code if len(p) >= 6]
            if not polygons:
                return np.zeros(shape, bool)
            code = rle.merge(rle.frPyObjects(polygons, *shape))
        elif tuple(code["size"]) != shape:
            raise InputError(f"has a mask of the size {code['size']} in an image of {list(shape)}")
        elif isinstance(code["counts"], list):
            code = rle.frPyObjects(code, *shape)
        return rle.decode(code).view(bool)


@dataclass(frozen=True)
class Picture:
    file: PurePosixPath
    shape: tuple[int, int]
    record: Record
    annotations: list[Annotation] = field(default_factory=list)


def read_instances(path: Path) -> list[Picture]:
    content = read_json(path)
    with blaming(path, KeyError, TypeError, AttributeError, OverflowError):
        names = {record["id"]: record["name"].strip() for record in content["categories"]}
        pictures = {}
        for image in content["images"]:
            shape = int(image["height"]), int(image["width"])
            check_size(*shape)
            file = PurePosixPath(image["file_name"].replace("\\", "/"))
            if image["id"] in pictures:
                raise InputError(f"has two images with the id {image['id']}")
            pictures[image["id"]] = Picture(file, shape, image)
        records = content.get("annotations", [])
        # CVAT and Datumaro set `iscrowd` on whatever they store as a mask.
        has_crowds = not all(r.get("iscrowd") for r in records if r.get("segmentation"))
        has_crowds |= not any(r.get("segmentation") for r in records)
        given = [_track(record) for record in records]
        shift = int(0 in given)  # CVAT counts from 0
        for record, track in zip(records, given, strict=True):
            if record["image_id"] not in pictures or record["category_id"] not in names:
                raise InputError(f"annotation {record.get('id')} has an unlisted image or category")
            corners = None
            if record.get("bbox"):
                x, y, width, height = map(float, record["bbox"])
                corners = (x, y, x + width, y + height)
            crowd = bool(record.get("iscrowd")) and has_crowds and "attributes" not in record
            name, number = names[record["category_id"]], 0 if track is None else track + shift
            annotation = Annotation(name, corners, record.get("segmentation"), number, crowd)
            pictures[record["image_id"]].annotations.append(annotation)
        return list(pictures.values())


def _track(record: Record) -> int | None:
    attributes = record.get("attributes")
    inner = attributes.get("track_id") if isinstance(attributes, dict) else None
    track = record.get("track_id", record.get("instance_id")) if inner is None else inner
    if track is not None and int(track) >= 2**23:
        raise InputError(f"has the track {track}, past the limit of {2**23 - 1}")
    return None if track is None or int(track) < 0 else int(track)


def encode_masks(segments: Runs, wanted: list[int]) -> list[Record]:
    """COCO's compressed run lengths of each wanted segment."""
    height, width = segments.shape
    columns = Runs.of(segments.dense().T.reshape(1, -1))  # COCO's runs go down the columns
    ends, codes = columns.starts + columns.lengths, []
    for segment in wanted:
        own = columns.values == segment
        edges = np.stack([columns.starts[own], ends[own]], 1).ravel()
        counts = np.trim_zeros(np.diff(edges, prepend=0, append=height * width), "b").tolist()
        code = rle.frPyObjects({"size": [height, width], "counts": counts}, height, width)
        codes.append({"size": [height, width], "counts": code["counts"].decode()})
    return codes


def describe_frame(segments: Runs, scores: dict[int, float]) -> Record:
    """An image's size and its things, without the ids that `instances_file` gives them."""
    things = segments.objects()
    codes = encode_masks(segments, [thing.segment for thing in things])
    annotations = [
        {
            "category_id": class_id,
            "segmentation": code,
            "area": area,
            "bbox": [x1, y1, x2 - x1, y2 - y1],
            "iscrowd": 0,
            "track_id": track,
            "attributes": {"track_id": track, "keyframe": True},  # where CVAT looks
            **({"score": scores[track]} if track in scores else {}),
        }
        for (_, class_id, track, area, (x1, y1, x2, y2)), code in zip(things, codes, strict=True)
    ]
    return {"height": segments.shape[0], "width": segments.shape[1], "annotations": annotations}


def instances_file(frames: list[Record], space: LabelSpace) -> Record:
    """From what `describe_frame` gave, with `file_name` and any other fields of an image."""
    things = [record for record in space.to_records() if record["isthing"]]
    shift = int(any(record["id"] == 0 for record in things))  # Datumaro reads 0 as no category
    images: list[Record] = []
    annotations: list[Record] = []
    for number, frame in enumerate(frames, 1):
        images.append({"id": number} | {k: v for k, v in frame.items() if k != "annotations"})
        for each in frame["annotations"]:
            ids = {"id": len(annotations) + 1, "image_id": number}
            annotations.append(ids | each | {"category_id": each["category_id"] + shift})
    return {
        "info": {"description": "Model-labelled by mmgvps"},
        "licenses": [],
        "categories": [r | {"id": r["id"] + shift, "supercategory": ""} for r in things],
        "images": images,
        "annotations": annotations,
    }
