"""Moving and comparing the masks of tracks."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from mmgvps.geometry.warping import source_pixels
from mmgvps.structures.flow import Flow
from mmgvps.structures.panoptic import Runs


def cosines(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Of unit rows. After `@`, BLAS's threads would spin, and halve the network's speed."""
    return np.einsum("ik,jk->ij", old, new)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-8)


def overlaps(first: Runs, second: Runs, rows: int, columns: int) -> np.ndarray:
    """The pixels [rows + 1, columns + 1] that each pair of numbers shares in two instance maps."""
    first, second = first.split_with(second)
    pairs = first.values * (columns + 1) + second.values
    return np.bincount(pairs, first.lengths, (rows + 1) * (columns + 1)).reshape(rows + 1, -1)


def to_ious(joint: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """From `overlaps` and its columns' areas to the IoUs [rows, columns], without number 0."""
    return (joint / np.maximum(joint.sum(1, keepdims=True) + areas - joint, 1))[1:, 1:]


@dataclass(frozen=True)
class Patch:
    """A boolean mask cut to its box, whose top left corner is at (x, y)."""

    x: int
    y: int
    mask: np.ndarray

    @classmethod
    def cut(cls, mask: np.ndarray, x: int = 0, y: int = 0) -> "Patch":
        left, top, width, height = cv2.boundingRect(mask.view(np.uint8)) if mask.size else (0,) * 4
        return cls(x + left, y + top, mask[top : top + height, left : left + width].copy())

    @property
    def window(self) -> tuple[slice, slice]:
        height, width = self.mask.shape
        return np.s_[self.y : self.y + height, self.x : self.x + width]


class Warp:
    """Carries label maps and patches from the previous frame to the current one."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow

    @cached_property
    def sources(self) -> np.ndarray:
        return source_pixels(self.flow)

    def labels(self, labels: np.ndarray) -> np.ndarray:
        """Of int32 [H, W]."""
        if self.flow.direction == "forward" or max(labels.shape) >= 2**15 - 1:
            return np.append(labels, labels.dtype.type(0)).take(self.sources)
        # The same, without a map of indices. OpenCV copies the 32 bits of each pixel.
        flags = cv2.INTER_NEAREST | cv2.WARP_RELATIVE_MAP
        moved = cv2.remap(labels.view(np.float32), self.flow.vectors, None, flags)  # type: ignore[call-overload]
        return moved.view(np.int32)

    def patches(self, patches: list[Patch]) -> list[Patch]:
        """Each is looked for only in the rows and columns that draw on its box."""
        if not patches:
            return []
        height, width = self.sources.shape
        sources = self.sources.astype(np.int32)
        rows = sources // width
        columns, known = sources - rows * width, rows < height
        spans = [
            (cells.min(axis, where=known, initial=2**30), cells.max(axis, where=known, initial=-1))
            for cells, axis in ((rows, 1), (columns, 0))
        ]
        canvas = np.zeros((height + 1, width), bool)
        moved = []
        for patch in patches:
            ys, xs = (
                np.flatnonzero((high >= side.start) & (low < side.stop))
                for (low, high), side in zip(spans, patch.window, strict=True)
            )
            if not (len(ys) and len(xs)):
                moved.append(Patch(0, 0, np.zeros((0, 0), bool)))
                continue
            canvas[patch.window] = patch.mask
            mask = canvas.take(self.sources[ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1])
            canvas[patch.window] = False
            moved.append(Patch.cut(mask, int(xs[0]), int(ys[0])))
        return moved
