"""A user's video as frames: from arrays, or from files with a right view, times, depth and flow."""

import math
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from itertools import starmap
from pathlib import Path
from typing import Any

import numpy as np

from mmgvps.datasets.given_geometry import GivenGeometry
from mmgvps.errors import InputError
from mmgvps.io.files import require_files
from mmgvps.io.images import check_same_size
from mmgvps.io.pairing import Partners
from mmgvps.io.timestamps import check_no_gaps, read_timestamps
from mmgvps.io.video import Footage
from mmgvps.structures.camera import Camera
from mmgvps.structures.choice import Stretch
from mmgvps.structures.frame import Frame
from mmgvps.structures.video import Source, StoredFrame


class Frames:
    """A stretch of images, pairs of left and right images, or `Frame`s.

    Args:
        fps: Gives the frames their times, in place of any that they have.
    """

    files: Mapping[str, Path] = {}  # by frame
    length: int | None = None  # about
    is_still, is_live = False, True

    def __init__(
        self,
        items: Iterable[Any],
        stretch: Stretch | None = None,
        fps: float | None = None,
        name: str = "frames",
        in_metres: bool = False,
    ) -> None:
        if fps is not None and not 0 < fps < math.inf:
            raise InputError(f"the frame rate must be positive, got {fps}")
        self.items, self.stretch, self.rate = items, stretch or Stretch(), fps
        self.name, self.in_metres = name, in_metres
        # On these the results depend.
        self.settings: dict[str, Any] = {"start, end or every": self.stretch, "fps": fps}

    def __str__(self) -> str:
        return self.name

    @property
    def fps(self) -> float | None:
        """About how many of the chosen frames make a second."""
        return self.rate and self.rate / self.stretch.every

    def after(self, index: int) -> "Frames":
        """The rest of the stretch, which has been done up to the frame `index`."""
        rest = copy(self)
        rest.stretch = replace(self.stretch, first=index + self.stretch.every if index >= 0 else 0)
        return rest

    def __iter__(self) -> Iterator[Frame]:
        return self.stretch.select(starmap(self._frame, enumerate(self.items)))

    def _frame(self, index: int, item: Any) -> Frame:
        if not isinstance(item, Frame):  # copied, since a camera's buffer is refilled meanwhile
            item = Frame(*map(copy, item if isinstance(item, tuple) else [item]))
        timing: Any = {"time": index / self.rate, "steady": True} if self.rate else {}
        return replace(item, index=index, name=item.name or f"{index:06}", **timing)


class Recording(Frames):
    """Checks all that can be checked from names and headers, then yields the frames.

    Args:
        side_by_side: Each frame of `left` holds the left view and then the right one.
        keep_frames: A live source waits for the reader, and no frame is dropped.
    """

    def __init__(
        self,
        left: str | Path,
        right: str | Path | None = None,
        given: GivenGeometry | None = None,
        camera: Camera | None = None,
        bits: int | None = None,
        stretch: Stretch | None = None,
        fps: float | None = None,
        timestamps: str | Path | None = None,
        side_by_side: bool = False,
        keep_frames: bool = False,
    ) -> None:
        self.left, self.given = Footage(left, bits, keep_frames), given or GivenGeometry()
        self.right = Partners(self.left, Footage(right, bits)) if right else None
        has_depth = right or side_by_side or self.given.depth or self.given.disparity
        super().__init__((), stretch, fps, self.left.name, bool(camera and has_depth))
        self.files, self.side_by_side = self.left.files, side_by_side
        given = self.given
        files = (left, right, timestamps, given.depth, given.disparity, given.flow)
        self.settings["input"] = [*(file and Path(file) for file in files), self.left.names]
        self.settings["way to read it"] = [
            bits,
            side_by_side,
            given.depth_unit,
            given.flow_direction,
        ]
        self.is_still, self.is_live = self.left.is_still, self.left.is_live
        self.camera = Source(camera.source, lambda _: camera) if camera else None
        self.times = read_timestamps(Path(timestamps), self.left) if timestamps else None
        if (right and side_by_side) or (fps and timestamps):
            raise InputError(f"{self}: give one source of the right view, and one of the times")
        if self.given.flow and self.stretch.every > 1:
            raise InputError(
                f"{self.given.flow}: its flow is of neighbours, so none can be skipped"
            )
        if fps and self.in_metres:
            check_no_gaps(self.left)
        names = self.left.names or ["000000"]
        frames = [self._attach(StoredFrame(name, index=i)) for i, name in enumerate(names)]
        require_files(path for f in frames for s in (f.depth, f.flow) if s for path in s.files)
        self.given.check_unit(frames[0], camera)
        if length := self.left.length:
            if rate := self.fps and self.fps * self.stretch.every:
                length = (
                    min(length, (self.stretch.end or math.inf) * rate) - self.stretch.start * rate
                )
            self.length = max(math.ceil(length / self.stretch.every - 1e-6), 0)

    def __str__(self) -> str:
        return f"{self.left.path} and {self.right.path}" if self.right else str(self.left.path)

    @property
    def fps(self) -> float | None:
        own = 1 / float(np.median(np.diff(self.times))) if len(self.times or ()) > 1 else None  # type: ignore[arg-type]
        rate = self.rate or own or self.left.fps
        return rate and rate / self.stretch.every

    def _attach(self, frame: StoredFrame) -> StoredFrame:
        before = frame.index - 1
        name = self.left.names[before] if self.left.names else f"{before:06}"
        previous = StoredFrame(name) if frame.index else None
        return self.given.attach(self.name, previous, replace(frame, camera=self.camera))

    def _time(self, index: int, own: float | None) -> float | None:
        if self.times:
            return self.times[min(index, len(self.times) - 1)]
        return index / self.rate if self.rate else own

    def __iter__(self) -> Iterator[Frame]:
        stored = self.left.frames(lambda i, time: self.stretch.reached(i, self._time(i, time)))
        pairs = self.right.attach(stored) if self.right else stored
        shape = None
        for frame in self.stretch.select(
            replace(f, time=self._time(f.index, f.time)) for f in pairs
        ):
            self._check_in_step()
            frame = self._attach(frame)
            sources = (frame.image, frame.right, frame.depth, frame.flow)
            arrays: list[Any] = [source and source() for source in sources]
            if self.side_by_side:
                if arrays[0].shape[1] % 2:
                    raise InputError(f"{self}: has an odd width, so it is not two views")
                arrays[:2] = np.hsplit(arrays[0], 2)
            shape = shape or arrays[0].shape
            for source, array in zip(sources, arrays, strict=True):
                if source:
                    check_same_size(source.path, array.shape, shape)
            facts = {"name": frame.name, "index": frame.index, "time": frame.time}
            yield Frame(*arrays, **facts, steady=bool(self.rate))  # type: ignore[misc, arg-type]

    def _check_in_step(self) -> None:
        """Views, times and files are paired by number, which a lost frame would shift."""
        if self.right or self.times or self.given.depth or self.given.disparity or self.given.flow:
            for view in (self.left, self.right and self.right.footage):
                if view and view.video and view.video.lost:
                    raise InputError(f"{view.path}: lost a frame, so the rest cannot be paired")
