"""Association by kernel similarity and the overlap of flow-warped masks, section 4.4."""

import numpy as np
from mmengine.structures import InstanceData
from scipy.optimize import linear_sum_assignment

from mmgvps.models.trackers.masks import Patch, Warp, overlaps, to_ious, unit
from mmgvps.registry import MODELS
from mmgvps.structures.flow import Flow
from mmgvps.structures.panoptic import Runs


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

    def reset(self, fps: float | None = None) -> None:
        """Start a video. This tracker counts in frames, whatever their rate."""
        self.next_id = 1
        self.tracks: InstanceData | None = None  # the visible ones, then the hidden ones
        self.visible = np.zeros((0, 0), np.int32)  # 0 or 1 + a row of `tracks`
        self.hidden: list[Patch] = []

    def update(self, instances: np.ndarray, things: InstanceData, flow: Flow | None) -> np.ndarray:
        """Give a track id [N] to each of this frame's things.

        Args:
            instances: int32 [H, W], 0 or 1 + a row of `things`.
            things: Arrays `labels` [N] and, unless their cue is off, `kernels` [N, C].
            flow: None leaves the masks where they were.
        """
        kernels = things.kernels if self.kernel_weight else np.zeros((len(things), 1))
        current = InstanceData(
            ids=np.zeros(len(things), int),
            labels=things.labels,
            kernels=unit(kernels),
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
        joint = overlaps(warped, Runs.of(instances), tracks, things)
        areas = joint.sum(0)
        for row, patch in enumerate(self.hidden, tracks + 1 - len(self.hidden)):
            joint[row] = np.bincount(instances[patch.window][patch.mask], minlength=things + 1)
        return to_ious(joint, areas)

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
