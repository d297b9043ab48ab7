"""Panoptic maps, held as runs of equal pixels.

A *segment* is one uint32: `256 * track + class`. The class is the data set's own id, 255 being
void. Track 0 marks stuff or, on a thing class, a crowd. Only this module knows that.

Data samples hold mmdet's *codes* instead, since its tools read those: class index + 1000 * instance
number, with the number of classes for void, and one more for `BLANK`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

VOID = 255
BLANK = 1 << 8 | VOID  # a segment in training only: void that a model should learn as such
MAX_TRACK = 2**24 - 1
_INSTANCE_OFFSET = 1000


def segments_of(classes: ArrayLike, tracks: ArrayLike) -> np.ndarray:
    return np.asarray(tracks).astype(np.uint32) << 8 | np.asarray(classes).astype(np.uint32)


def classes_of(segments: ArrayLike) -> np.ndarray:
    return (np.asarray(segments) & 255).astype(np.uint8)


def tracks_of(segments: ArrayLike) -> np.ndarray:
    return (np.asarray(segments) >> 8).astype(np.int32)


def codes_of(indices: Any, numbers: Any) -> Any:
    """Of arrays or tensors, as is `split_codes`."""
    return indices + _INSTANCE_OFFSET * numbers


def split_codes(codes: Any) -> tuple[Any, Any]:
    return codes % _INSTANCE_OFFSET, codes // _INSTANCE_OFFSET


def resize_labels(pixels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """To the height and width in `shape`, by the nearest pixel."""
    if pixels.shape[:2] == shape[:2]:
        return pixels
    signed = pixels.view(np.int32) if pixels.dtype == np.uint32 else pixels
    return cv2.resize(signed, shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT).view(
        pixels.dtype
    )


class Region(NamedTuple):
    segment: int
    class_id: int
    track: int
    area: int
    box: list[int]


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
        if self.values.shape[1:] == (3,) and self.values.dtype == np.uint8:
            # Repeating whole words, and dropping a byte of each, takes a third of the time.
            words = self.map(
                lambda colours: np.pad(colours, ((0, 0), (0, 1))).view(np.uint32)[:, 0]
            )
            return cv2.cvtColor(words.dense()[..., None].view(np.uint8), cv2.COLOR_BGRA2BGR)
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

    def objects(self) -> list[Region]:
        """The segments that have a track."""
        segments, areas, boxes = self.regions()
        columns = (segments, classes_of(segments), tracks_of(segments), areas, boxes)
        rows = map(Region._make, zip(*(column.tolist() for column in columns), strict=True))
        return [region for region in rows if region.track]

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
