"""One's own data as COCO instances, also from CVAT and Datumaro."""

from collections import defaultdict
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from mmgvps.datasets.readers.base import Reader
from mmgvps.datasets.readers.coco import annotation_file, image_folder, videos_of
from mmgvps.errors import InputError
from mmgvps.io.classes import BACKGROUND
from mmgvps.io.coco_instances import Picture, read_instances
from mmgvps.io.files import blaming, some
from mmgvps.io.images import read_image
from mmgvps.structures.panoptic import VOID, Runs, segments_of
from mmgvps.structures.video import Source, StoredFrame, Video


class CocoInstances(Reader):
    """`annotations/instances_SPLIT.json`, and images in `images/SPLIT/`, `SPLIT/` or `images/`.

    Pixels without an annotation are `background`. With `classes`, categories are matched by name,
    and those pixels are void unless a class has that name. Images form a video by their `video_id`
    or, where annotations have track ids, by their folder. Any other image is a still.
    """

    protocol = "COCO instances"

    @cached_property
    def _path(self) -> Path:
        return annotation_file(self.root, "instances", self.split)

    def own_classes(self) -> Path:
        return self._path

    def videos(self) -> list[Video]:
        pictures, folder = read_instances(self._path), image_folder(self._path)
        ids = {c.name.casefold(): c.id for c in self.label_space.categories}
        annotations = [each for picture in pictures for each in picture.annotations]
        with blaming(self._path):
            if unknown := {a.category for a in annotations if a.category.casefold() not in ids}:
                raise InputError(f"has {some(sorted(unknown))}, but there are {self.label_space}")
            if boxes := [
                p.file for p in pictures if not all(a.segmentation for a in p.annotations)
            ]:
                raise InputError(
                    f"has boxes without masks in {some(boxes, 3)}; mmgvps label --boxes makes them"
                )
            spare = 1 + max((each.track for each in annotations), default=0)
            tracked, firsts, frames = spare > 1, defaultdict[str, int](lambda: spare), []
            for picture in pictures:
                video = "_".join(picture.file.with_suffix("").parts)
                video = "_".join(picture.file.parent.parts) or self.split if tracked else video
                video = str(picture.record.get("video_id", video))
                image = folder / picture.file
                paint = partial(_paint, picture, ids, firsts[video])
                firsts[video] += len(picture.annotations)
                truth = Source(self._path, paint, (image,))
                frame = StoredFrame(picture.file.stem, Source(image, read_image), truth)
                frames.append((video, picture.record.get("frame_id"), frame))
            return videos_of(frames)


def _paint(picture: Picture, ids: dict[str, int], spare: int, path: Path) -> Runs:
    """Small things go over large ones. One without a track gets a number from `spare` on."""
    pixels = np.full(picture.shape, ids.get(BACKGROUND, VOID), np.uint32)
    with blaming(f"{path}: {picture.file}", KeyError, TypeError):
        rows = sorted(
            enumerate(picture.annotations, spare), key=lambda row: -row[1].mask(picture.shape).sum()
        )
        for number, each in rows:
            track = 0 if each.crowd else each.track or number
            pixels[each.mask(picture.shape)] = segments_of(ids[each.category.casefold()], track)
    return Runs.of(pixels)
