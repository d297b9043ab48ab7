"""The index of a video: where each frame's data is, without the data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from mmgvps.structures.camera import Camera
from mmgvps.structures.flow import Flow
from mmgvps.structures.panoptic import Runs

T = TypeVar("T")


@dataclass(frozen=True)
class Source(Generic[T]):
    """A file and the function that reads it. Generated data has a name in place of a path."""

    path: Path | str
    read: Callable[[Any], T]
    companions: tuple[Path, ...] = ()  # other files that `read` opens

    def __call__(self) -> T:
        return self.read(self.path)

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.path, *self.companions) if isinstance(self.path, Path) else ()


@dataclass(frozen=True)
class StoredFrame:
    name: str
    image: Source[np.ndarray] | None = None  # uint8 [H, W, 3], BGR
    truth: Source[Runs] | None = None  # segments
    right: Source[np.ndarray] | None = None
    camera: Source[Camera] | None = None
    depth: Source[np.ndarray] | None = None  # float32 [H, W], metres
    flow: Source[Flow] | None = None  # between the frame before and this one
    time: float | None = None  # seconds since the first frame, where the file states them
    index: int = 0  # in the whole of a user's video


@dataclass(frozen=True)
class Video:
    """Frames in time order. A still is a video of one frame."""

    name: str
    frames: list[StoredFrame]

    def pairs(self) -> Iterator[tuple[StoredFrame | None, StoredFrame]]:
        """(previous, current) for each frame."""
        return zip([None, *self.frames], self.frames, strict=False)
