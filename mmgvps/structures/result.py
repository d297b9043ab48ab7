"""What the user gets for a frame."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mmgvps.structures.camera import CameraPose
from mmgvps.structures.frame import Frame
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import Runs, classes_of, resize_labels, tracks_of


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
    position_error: tuple[float, ...] | None = None  # one standard deviation along each axis
    velocity_error: tuple[float, ...] | None = None
    world_position: tuple[float, ...] | None = None  # in the axes of `CameraPose`
    world_velocity: tuple[float, ...] | None = None  # over the ground, in those axes
    moving: bool | None = None
    size: tuple[float, ...] | None = None  # of the visible surface, along each axis

    def to_json(self) -> dict[str, Any]:
        fields = {"class" if key == "class_id" else key: value for key, value in vars(self).items()}
        return {key: value for key, value in fields.items() if value is not None}


@dataclass(frozen=True, eq=False)
class FrameResult:
    image: Any  # the input, BGR; None in results that were read back without it
    segments: Runs
    tracks: list[Track]
    space: LabelSpace
    in_metres: bool = False  # there was depth and a calibration
    time: float | None = None  # seconds
    name: str = ""  # of the frame
    index: int = 0  # of the frame, in the whole video
    camera: CameraPose | None = None
    seen: Frame | None = None  # where there is depth: the frame at the size that the network saw

    @cached_property
    def classes(self) -> np.ndarray:
        """uint8 [H, W]: the data set's class ids, 255 being void."""
        return self.segments.map(classes_of).dense()

    @cached_property
    def track_ids(self) -> np.ndarray:
        """int32 [H, W]: from 1, and 0 where there is no object."""
        return self.segments.map(tracks_of).dense()

    @cached_property
    def depth(self) -> np.ndarray | None:
        """float32 [H, W] in metres, 0 where unknown and on things that have no position."""
        if not self.seen or self.seen.depth is None:
            return None
        doubted = [track.id for track in self.tracks if self.in_metres and not track.position]
        trusted = self.segments.map(lambda values: ~np.isin(tracks_of(values), doubted))
        return resize_labels(self.seen.depth, self.segments.shape) * trusted.dense()
