"""What users can do with a frame's result, and stored results read back."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmgvps.errors import InputError
from mmgvps.io.classes import Classes, load_classes
from mmgvps.io.files import blaming, entries, some
from mmgvps.io.label_maps import read_step
from mmgvps.io.runs import Record
from mmgvps.io.track_lines import pose_in, read_lines, tracks_in
from mmgvps.io.video import Footage
from mmgvps.structures.result import FrameResult
from mmgvps.visualization.overlay import draw_legend, draw_segments


class Result(FrameResult):
    """Masks, polygons and detections are in the order of `tracks`."""

    def plot(self, legend: bool = True) -> np.ndarray:
        """The overlay, BGR. Without an `image`, it is drawn on black."""
        image = np.zeros((*self.segments.shape, 3), np.uint8) if self.image is None else self.image
        picture = draw_segments(image, self.segments, self.space, names=True)
        return draw_legend(picture, self.space) if legend else picture

    def masks(self) -> np.ndarray:
        """Boolean [N, H, W]."""
        masks = np.zeros((len(self.tracks), *self.segments.shape), bool)
        for mask, track in zip(masks, self.tracks, strict=True):
            mask[_window(track.box)] = self.track_ids[_window(track.box)] == track.id
        return masks

    def polygons(self) -> list[list[np.ndarray]]:
        """For each track, the outline [K, 2] as x and y of each of its pieces, without holes."""
        polygons = []
        for track in self.tracks:
            mask = (self.track_ids[_window(track.box)] == track.id).view(np.uint8)
            kinds = (cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
            outlines, _ = cv2.findContours(mask, *kinds, offset=track.box[:2])
            polygons.append([outline[:, 0] for outline in outlines])
        return polygons

    def to_supervision(self, masks: bool = True) -> Any:
        """As `supervision.Detections`. Counting needs no `masks`, which take N x H x W bytes."""
        import supervision

        def column(name: str, kind: type) -> np.ndarray:
            return np.array([getattr(track, name) for track in self.tracks], kind)

        return supervision.Detections(
            xyxy=column("box", np.float32).reshape(-1, 4),
            mask=self.masks() if masks else None,
            confidence=column("score", np.float32),
            class_id=column("class_id", int),
            tracker_id=column("id", int),
            data={"class_name": column("class_name", str)},
        )


def _window(box: tuple[int, ...]) -> tuple[slice, slice]:
    return np.s_[box[1] : box[3], box[0] : box[2]]


def read_results(
    folder: str | Path,
    name: str | None = None,
    video: str | Path | None = None,
    classes: Classes = "cityscapes",
) -> Iterator[Result]:
    """The results that `predict` wrote into `folder`, if it saved the maps and the tracks.

    Args:
        name: Of the input; needed where the folder holds several.
        video: That input. Without it, a result's `image` is None.
        classes: For a folder that has no record of them.
    """
    folder = Path(folder)
    names = [path.stem for path in entries(folder) if path.suffix == ".jsonl"]
    if name is None and len(names) == 1:
        name = names[0]
    if name is None or name not in names:
        raise InputError(f"{folder}: holds the tracks of {some(names)}; name one")
    space = record.space if (record := Record.read(folder, name)) else load_classes(classes)
    frames = iter(Footage(Path(video))) if video else None
    for line in read_lines(path := folder / f"{name}.jsonl"):
        with blaming(path, KeyError, TypeError):
            index, frame, tracks, pose = (
                line["index"],
                line["frame"],
                tracks_in(line),
                pose_in(line),
            )
        source = next((f.image for f in frames if f.index == index), None) if frames else None
        if frames and not source:
            raise InputError(f"{video}: has no frame {index}")
        segments = read_step(folder / "panoptic_maps" / name / f"{frame}.png")
        facts = ("axes" in line, line.get("time"), frame, index, pose)
        yield Result(source and source(), segments, tracks, space, *facts)
