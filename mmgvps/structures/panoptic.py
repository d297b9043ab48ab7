"""Panoptic maps, held as runs of equal pixels.

A *segment* is one uint32: `256 * track + class`. The class is the data set's own id, 255 being
void. Track 0 marks stuff or, on a thing class, a crowd.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

VOID = 255
# mmdet codes a pixel as class index + 1000 * instance number, with void = the number of classes.
INSTANCE_OFFSET = 1000


def segments_of(classes: ArrayLike, tracks: ArrayLike) -> np.ndarray:
    return np.asarray(tracks).astype(np.uint32) << 8 | np.asarray(classes).astype(np.uint32)


def classes_of(segments: np.ndarray) -> np.ndarray:
    return (segments & 255).astype(np.uint8)


def tracks_of(segments: np.ndarray) -> np.ndarray:
    return (segments >> 8).astype(np.int32)


@dataclass(frozen=True, eq=False)
class Runs:
    """An H x W integer map as runs along its rows; no run crosses the end of a row.

    A label map has about a hundredth as many runs as pixels, so converting between encodings and
    counting overlaps cost almost nothing beside decoding the file.
    """

    starts: np.ndarray  # [N] flat index of each run's first pixel, rising
    values: np.ndarray  # [N]
    shape: tuple[int, int]

    @classmethod
    def of(cls, pixels: np.ndarray) -> "Runs":
        flat, begins = pixels.reshape(-1), np.empty(pixels.size, bool)
        np.not_equal(flat[1:], flat[:-1], out=begins[1:])
        begins[:: pixels.shape[1]] = True
        starts = np.flatnonzero(begins)
        return cls(starts, flat[starts], (pixels.shape[0], pixels.shape[1]))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts, append=self.shape[0] * self.shape[1])

    def map(self, convert: Callable[[np.ndarray], np.ndarray]) -> "Runs":
        """The same runs with `convert` applied to their values."""
        return Runs(self.starts, convert(self.values), self.shape)

    def dense(self) -> np.ndarray:
        """[H, W], or [H, W, C] when each value is a vector."""
        pixels = np.repeat(self.values, self.lengths, axis=0)
        return pixels.reshape(*self.shape, *self.values.shape[1:])

    def regions(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The sorted distinct values [K], their areas [K] and their boxes [K, 4].

        Boxes here and everywhere are x1, y1, x2, y2 in pixels, with x2 and y2 exclusive.
        """
        order = np.argsort(self.values, kind="stable")
        values, first = np.unique(self.values[order], return_index=True)
        y, x = np.divmod(self.starts[order], self.shape[1])
        lengths = self.lengths[order]
        low = np.minimum.reduceat(np.stack([x, y], 1), first)
        high = np.maximum.reduceat(np.stack([x + lengths, y + 1], 1), first)
        return values, np.add.reduceat(lengths, first), np.hstack([low, high])

    def split_with(self, other: "Runs") -> tuple["Runs", "Runs"]:
        """Both maps, cut into the same runs. They must have one shape."""
        both = np.concatenate([self.starts, other.starts])
        order = np.argsort(both, kind="stable")  # one merge, as both halves are sorted
        starts = both[order]
        last = np.flatnonzero(np.diff(starts, append=-1))  # of each pair of equal starts
        ours = np.cumsum(order < len(self.starts))[last]  # how many of our runs have begun
        starts, theirs = starts[last], last + 1 - ours
        return (
            Runs(starts, self.values[ours - 1], self.shape),
            Runs(starts, other.values[theirs - 1], self.shape),
        )
