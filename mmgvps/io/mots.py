"""The MOTS formats, which hold cars and pedestrians only, and MOTChallenge's boxes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from pycocotools import mask as rle

from mmgvps.errors import InputError
from mmgvps.io.classes import TRAIN_IDS
from mmgvps.io.coco_instances import encode_masks
from mmgvps.io.files import blaming
from mmgvps.io.images import check_size
from mmgvps.io.label_maps import read_integers
from mmgvps.structures.panoptic import MAX_TRACK, VOID, Runs, segments_of
from mmgvps.structures.video import Source

MOTS_CLASSES = {"car": 1, "person": 2, "pedestrian": 2}
BACKGROUND = 0
_TO_TRAIN_ID = {0: BACKGROUND, 1: TRAIN_IDS["car"], 2: TRAIN_IDS["person"], 10: VOID}


def _segments(classes: np.ndarray, ids: np.ndarray) -> np.ndarray:
    known, rows = np.unique(classes, return_inverse=True)
    if not set(known.tolist()) <= _TO_TRAIN_ID.keys():
        raise InputError(f"MOTS classes are 1, 2 and 10, found {known.tolist()}")
    return segments_of(np.array([_TO_TRAIN_ID[c] for c in known.tolist()])[rows], ids)


def read_mots_png(path: Path) -> Runs:
    """Segments with Cityscapes' ids for car and person. The whole MOTS id is the track."""
    with blaming(path):
        return read_integers(path).map(lambda ids: _segments(ids // 1000, ids))


def _paint(objects: list[tuple[int, int, str]], shape: tuple[int, int], name: str) -> Runs:
    rows = np.zeros(shape, np.uint16)
    with blaming(name):
        for row, (_, _, counts) in enumerate(objects, 1):
            mask = rle.decode({"size": shape, "counts": counts}).view(bool)
            pixels = np.divmod(np.flatnonzero(mask.T), shape[0])[::-1]  # stored column by column
            if rows[pixels].any():
                raise InputError("two masks overlap")
            rows[pixels] = row
        ids, classes = np.array([(0, 0), *(entry[:2] for entry in objects)]).T
        return Runs.of(rows).map(_segments(classes, ids).take)


class MotsText:
    """One video's text file. A frame without a line is empty."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.shape: tuple[int, int] | None = None
        self.objects: dict[int, list[tuple[int, int, str]]] = defaultdict(list)
        with blaming(path):
            for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
                if not (fields := line.split()):
                    continue
                if len(fields) != 6 or not all(field.isdigit() for field in fields[:5]):
                    raise InputError(f"line {number} is not 'frame id class height width rle'")
                frame, id_, class_, height, width = map(int, fields[:5])
                check_size(height, width)
                if id_ > MAX_TRACK or self.shape not in (None, (height, width)):
                    raise InputError(f"line {number} has another size, or an id past 24 bits")
                self.shape = (height, width)
                self.objects[frame].append((id_, class_, fields[5]))

    def source(self, frame: int, shape: tuple[int, int]) -> Source[Runs]:
        """`shape` serves only if the file has no line to give one."""
        paint = partial(_paint, self.objects.get(frame, []), self.shape or shape)
        return Source(f"{self.path}, frame {frame}", paint)


def mots_number(name: str, position: int) -> int:
    """A frame's number in a text file: its name where that is a number, and not a timestamp."""
    return int(name) if name.isdecimal() and len(name) <= 6 else position


def mots_lines(frame: int, segments: Runs, classes: Mapping[int, int]) -> Iterator[str]:
    """A line for each segment whose class id is in `classes`, which gives its MOTS class."""
    height, width = segments.shape
    things = [thing for thing in segments.objects() if thing.class_id in classes]
    for thing, code in zip(
        things, encode_masks(segments, [t.segment for t in things]), strict=True
    ):
        yield f"{frame} {thing.track} {classes[thing.class_id]} {height} {width} {code['counts']}\n"


def mot_lines(position: int, segments: Runs, scores: Mapping[int, float]) -> Iterator[str]:
    """MOTChallenge's boxes of all things. Its frames and pixels count from 1."""
    for _, _, track, _, (x1, y1, x2, y2) in segments.objects():
        box = f"{x1 + 1},{y1 + 1},{x2 - x1},{y2 - y1}"
        yield f"{position + 1},{track},{box},{scores.get(track, 1)},-1,-1,-1\n"
