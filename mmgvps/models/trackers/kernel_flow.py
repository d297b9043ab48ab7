"""Association by kernel similarity and the overlap of flow-warped masks, section 4.4."""

from dataclasses import dataclass

import cv2
import numpy as np
from mmengine.structures import InstanceData
from scipy.optimize import linear_sum_assignment

from mmgvps.geometry.warping import source_pixels
from mmgvps.registry import MODELS
from mmgvps.structures.flow import Flow
from mmgvps.structures.panoptic import Runs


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
        self.sources = source_pixels(flow)

    def labels(self, labels: np.ndarray) -> np.ndarray:
        return np.append(labels, labels.dtype.type(0)).take(self.sources)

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


@MODELS.register_module()
class KernelFlowTracker:
    """The tracks of one video.

    The visible tracks share one label map, so warping and comparing them costs the same however
    many there are. Hidden tracks overlap whatever hides them, so each keeps a patch of its own.

    Args:
        kernel_weight: Weight of the kernels' cosine in equation 4; 0 turns the cue off.
        iou_weight: Weight of the warped masks' IoU; 0 turns the cue off.
        threshold: The least similarity of a match. Raising it starts new tracks more readily.
        max_missed: The paper's N_e: a track that is missed in more frames in a row is dropped.
        same_class: Match only within a class. The paper matches across classes.
    """

    def __init__(
        self,
        kernel_weight: float = 1.0,
        iou_weight: float = 1.0,
        threshold: float = 0.9,
        max_missed: int = 2,
        same_class: bool = False,
    ) -> None:
        self.kernel_weight, self.iou_weight, self.threshold = kernel_weight, iou_weight, threshold
        self.max_missed, self.same_class = max_missed, same_class
        self.reset()

    def reset(self) -> None:
        self.next_id = 1
        self.tracks: InstanceData | None = None  # the visible ones, then the hidden ones
        self.visible = np.zeros((0, 0), np.int32)  # 0 or 1 + a row of `tracks`
        self.hidden: list[Patch] = []

    def update(self, instances: np.ndarray, things: InstanceData, flow: Flow | None) -> np.ndarray:
        """Give a track id [N] to each of this frame's things.

        Args:
            instances: int32 [H, W], 0 or 1 + a row of `things`.
            things: Arrays `labels` [N] and `kernels` [N, C].
            flow: None leaves the masks where they were.
        """
        current = InstanceData(
            ids=np.zeros(len(things), int),
            labels=things.labels,
            kernels=things.kernels / (np.linalg.norm(things.kernels, axis=1, keepdims=True) + 1e-8),
            missed=np.zeros(len(things), int),
        )
        tracks = current
        if self.tracks is not None and len(self.tracks):
            if flow is not None and self.iou_weight:
                warp = Warp(flow)
                self.visible, self.hidden = warp.labels(self.visible), warp.patches(self.hidden)
            warped = Runs.of(self.visible)
            similarity = self.kernel_weight * self.tracks.kernels @ current.kernels.T
            similarity += self.iou_weight * self._ious(warped, instances, *similarity.shape)
            if self.same_class:
                similarity[self.tracks.labels[:, None] != current.labels] = -1e3
            old, new = linear_sum_assignment(similarity, maximize=True)
            good = similarity[old, new] >= self.threshold
            current.ids[new[good]] = self.tracks.ids[old[good]]

            self.tracks.missed += 1
            waiting = np.setdiff1d(np.flatnonzero(self.tracks.missed <= self.max_missed), old[good])
            self.hidden = self._patches(warped, waiting, len(self.tracks) - len(self.hidden))
            tracks = InstanceData.cat([current, self.tracks[waiting]])

        born = np.flatnonzero(tracks.ids == 0)
        tracks.ids[born] = self.next_id + np.arange(len(born))
        self.next_id += len(born)
        self.tracks, self.visible = tracks, instances
        return tracks.ids[: len(things)].copy()

    def _ious(self, warped: Runs, instances: np.ndarray, tracks: int, things: int) -> np.ndarray:
        old, new = warped.split_with(Runs.of(instances))
        joint = np.bincount(
            old.values * (things + 1) + new.values, old.lengths, (tracks + 1) * (things + 1)
        ).reshape(tracks + 1, things + 1)
        areas = joint.sum(0)
        for row, patch in enumerate(self.hidden, tracks + 1 - len(self.hidden)):
            joint[row] = np.bincount(instances[patch.window][patch.mask], minlength=things + 1)
        union = joint.sum(1, keepdims=True) + areas - joint
        return (joint / np.maximum(union, 1))[1:, 1:]

    def _patches(self, warped: Runs, rows: np.ndarray, visible: int) -> list[Patch]:
        """The masks of the tracks in `rows`, of which those below `visible` were just seen."""
        numbers, _, boxes = warped.regions()
        box_of = dict(zip(numbers.tolist(), boxes.tolist(), strict=True))
        patches = []
        for row in rows:
            if row >= visible:
                patches.append(self.hidden[row - visible])
            else:
                x1, y1, x2, y2 = box_of.get(row + 1, (0, 0, 0, 0))
                patches.append(Patch(x1, y1, self.visible[y1:y2, x1:x2] == row + 1))
        return patches
