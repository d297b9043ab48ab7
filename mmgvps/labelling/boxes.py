"""The user's boxes, and which frame each belongs to."""

from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from mmgvps.errors import InputError
from mmgvps.io.coco_instances import Picture, read_instances
from mmgvps.io.files import blaming, some
from mmgvps.io.images import check_same_size
from mmgvps.structures.box import Box
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import VOID


class GivenBoxes:
    """A COCO file. Its images are matched by name, and by folder where names repeat."""

    def __init__(self, path: Path) -> None:
        self.path = path
        pictures = read_instances(path)
        self.names = {each.category for picture in pictures for each in picture.annotations}
        tracks = (each.track for picture in pictures for each in picture.annotations)
        self.last_track = max(tracks, default=0)
        self.source = {"role": "boxes", "name": path.name}
        self._by_stem: dict[str, list[Picture]] = defaultdict(list)
        self._owners: dict[int, str] = {}
        for picture in pictures:
            self._by_stem[picture.file.stem].append(picture)

    def extend(self, space: LabelSpace) -> LabelSpace:
        """With a new thing for each category that has no namesake."""
        known = {category.name.casefold() for category in space.categories}
        new = {name.casefold(): name for name in sorted(self.names) if name.casefold() not in known}
        ids = range(max(category.id for category in space.categories) + 1, VOID)
        if len(new) > len(ids):
            raise InputError(f"{self.path}: has more than {len(ids)} new categories")
        added = [
            {"id": i, "name": n, "isthing": 1} for i, n in zip(ids, new.values(), strict=False)
        ]
        return LabelSpace.from_records(space.to_records() + added)

    def find(self, folder: str, frame: str) -> Picture | None:
        """`folder` is that of a frame's file, or the name of its video."""
        found = self._by_stem.get(frame) or self._by_stem.get(f"frame_{frame}", [])  # as in CVAT
        found = [picture for picture in found if picture.file.parent.name == folder] or found
        if len(found) > 1:
            files = some(picture.file for picture in found)
            raise InputError(f"{self.path}: any of {files} could be {folder}/{frame}")
        if found and (other := self._owners.setdefault(id(found[0]), folder)) != folder:
            raise InputError(f"{self.path}: {found[0].file} fits both {other} and {folder}")
        return found[0] if found else None

    def boxes(self, picture: Picture, shape: tuple[int, ...], space: LabelSpace) -> list[Box]:
        """Those that lie in the image. An annotation that has a mask brings it along."""
        labels = {category.name.casefold(): i for i, category in enumerate(space.categories)}
        boxes = []
        with blaming(self.path, KeyError, TypeError):
            check_same_size(str(picture.file), picture.shape, shape)
            for each in picture.annotations:
                mask = each.mask(picture.shape) if each.segmentation else None
                corners = np.array(each.corners or (0, 0, 0, 0), float)
                if mask is not None:
                    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
                    corners = np.array([x, y, x + width, y + height], float)
                    mask = mask[y : y + height, x : x + width].copy()
                corners = corners.clip(0, np.tile(shape[1::-1], 2))
                if (corners[2:] > corners[:2]).all():
                    label = labels[each.category.casefold()]
                    boxes.append(Box(corners, label, 1.0, each.track, each.crowd, mask))
        return boxes
