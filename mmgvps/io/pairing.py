"""Which frame of the right view goes with each of the left."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from mmgvps.errors import InputError
from mmgvps.io.fields import frame_key
from mmgvps.io.files import some
from mmgvps.io.timestamps import stamps_in
from mmgvps.io.video import Footage
from mmgvps.structures.video import StoredFrame

TOLERANCE = 0.1  # of the time between frames


class Partners:
    """The right view of `left`."""

    def __init__(self, left: Footage, footage: Footage) -> None:
        if left.is_live or footage.is_live:
            raise InputError(f"{left.path}: a live pair must be one stream, with --side-by-side")
        self.left, self.footage, self.path = left, footage, footage.path
        self.names = _pair_by_time(left, footage)

    def attach(self, frames: Iterable[StoredFrame]) -> Iterator[StoredFrame]:
        """A frame that was taken when none of the right view was, gets none."""
        if self.names:
            for frame in frames:
                name = self.names.get(frame.name)
                yield replace(frame, right=self.footage.frame(name).image) if name else frame
            return
        theirs = None
        for frame in frames:
            theirs = theirs or self.footage.frames(lambda index, _, at=frame.index: index >= at)  # type: ignore[misc]
            if not (partner := next((f for f in theirs if f.index == frame.index), None)):
                raise InputError(f"{self.path}: has fewer frames than {self.left.path}")
            yield replace(frame, right=partner.image)
        if theirs and next(theirs, None):
            raise InputError(f"{self.left.path}: has fewer frames than {self.path}")


def _pair_by_time(left: Footage, right: Footage) -> dict[str, str] | None:
    """The partners of frames that are named by one clock. None for views that go by their order."""
    ours, theirs = (np.array(stamps_in(view.names or ())) for view in (left, right))
    if len(ours) > 1 and len(theirs):
        ours, theirs = ((stamps - ours[0]).astype(float) for stamps in (ours, theirs))
        step = np.median(np.diff(ours))
        nearest = np.searchsorted((theirs[1:] + theirs[:-1]) / 2, ours)
        apart = np.abs(theirs[nearest] - ours)
        if (apart <= TOLERANCE * step).any():
            assert left.names and right.names
            rows = np.flatnonzero(apart <= TOLERANCE * step)
            return {left.names[row]: right.names[nearest[row]] for row in rows}
        if apart.min() < step:
            raise InputError(
                f"{right.path}: by their names, no frame was taken together with one of {left.path}"
            )
    if not (left.video or right.video) and left.length != right.length:
        raise InputError(
            f"{right.path}: has {right.length} frames, but {left.path} has {left.length}"
        )
    # Names that partly agree mean a lost frame.
    own, other = ({frame_key(name) for name in view.names or ()} for view in (left, right))
    if own & other and own != other:
        raise InputError(f"{right.path}: lacks the frames {some(sorted(own - other))}")
    return None
