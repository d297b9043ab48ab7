"""What the user gets for a frame."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mmgvps.structures.panoptic import Runs, classes_of, tracks_of


@dataclass(frozen=True)
class Track:
    """One object in one frame. Metres are in the left camera's axes: x right, y down, z forward."""

    id: int
    class_id: int
    class_name: str
    score: float
    box: tuple[int, ...]  # x1, y1, x2, y2 of the mask; x2 and y2 are exclusive
    area: int  # pixels
    position: tuple[float, ...] | None = None  # metres; needs depth and calibration
    velocity: tuple[float, ...] | None = None  # metres a second relative to the camera

    def to_json(self) -> dict[str, Any]:
        fields = {"class" if key == "class_id" else key: value for key, value in vars(self).items()}
        return {key: value for key, value in fields.items() if value is not None}


@dataclass(frozen=True, eq=False)
class FrameResult:
    image: np.ndarray  # the input, BGR
    segments: Runs
    tracks: list[Track]
    in_metres: bool = False  # there was depth and a calibration
    time: float | None = None  # seconds
    name: str = ""  # of the frame

    @cached_property
    def classes(self) -> np.ndarray:
        """uint8 [H, W]: the data set's class ids, 255 being void."""
        return self.segments.map(classes_of).dense()

    @cached_property
    def track_ids(self) -> np.ndarray:
        """int32 [H, W]: from 1, and 0 where there is no object."""
        return self.segments.map(tracks_of).dense()
