"""A user's video together with its right view, depth and flow."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from mmgvps.datasets.given_geometry import GivenGeometry
from mmgvps.errors import InputError
from mmgvps.io.calibration import read_camera
from mmgvps.io.fields import frame_key
from mmgvps.io.files import require_files, some
from mmgvps.io.images import check_same_size
from mmgvps.io.video import Footage
from mmgvps.structures.frame import Frame
from mmgvps.structures.video import Source, StoredFrame


class Recording:
    """Checks all that can be checked from names and headers, then yields the frames."""

    def __init__(
        self,
        left: Path,
        right: Path | None = None,
        given: GivenGeometry | None = None,
        calib: Path | None = None,
        bits: int | None = None,
    ) -> None:
        self.left, self.right = Footage(left, bits), Footage(right, bits) if right else None
        self.given = given or GivenGeometry()
        self.camera = Source(calib, read_camera) if calib else None
        if self.right:
            _check_pairing(self.left, self.right)
        frames = [StoredFrame(name, camera=self.camera) for name in self.left.names or ["000000"]]
        frames = [
            self.given.attach(self.left.name, previous, frame)
            for previous, frame in zip([None, *frames], frames, strict=False)
        ]
        require_files(path for f in frames for s in (f.depth, f.flow) if s for path in s.files)

    def __iter__(self) -> Iterator[Frame]:
        previous, shape = None, None
        for left, right in zip_longest(self.left, self.right or ()):
            if self.right and not (left and right):
                short, long = (self.right, self.left) if left else (self.left, self.right)
                raise InputError(f"{short.path}: has fewer frames than {long.path}")
            self._check_in_step()
            frame = replace(left, right=right.image if right else None, camera=self.camera)
            previous = frame = self.given.attach(self.left.name, previous, frame)
            arrays: list[Any] = []
            for source in (frame.image, frame.right, frame.depth, frame.flow):
                arrays.append(source and source())
                if source:
                    shape = shape or arrays[0].shape
                    check_same_size(source.path, arrays[-1].shape, shape)
            yield Frame(*arrays, name=frame.name, time=frame.time)  # type: ignore[misc]

    def _check_in_step(self) -> None:
        """Views and files are paired by number, which a lost frame would shift."""
        if self.right or self.given.depth or self.given.disparity or self.given.flow:
            for view in filter(None, (self.left, self.right)):
                if view.video and view.video.lost:
                    raise InputError(f"{view.path}: lost a frame, so the rest cannot be paired")


def _check_pairing(left: Footage, right: Footage) -> None:
    if not (left.video or right.video) and left.length != right.length:
        raise InputError(
            f"{right.path}: has {right.length} frames, but {left.path} has {left.length}"
        )
    # Views with unrelated names are paired by order. Names that partly agree mean a lost frame.
    ours, theirs = ({frame_key(name) for name in view.names or ()} for view in (left, right))
    if ours & theirs and ours != theirs:
        raise InputError(f"{right.path}: lacks the frames {some(sorted(ours - theirs))}")
