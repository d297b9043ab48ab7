"""Association by kernel similarity and the overlap of flow-warped masks, section 4.4."""

from dataclasses import dataclass, field

import numpy as np
from mmengine.structures import InstanceData
from scipy.optimize import linear_sum_assignment

from mmgvps.models.layers.building import Config
from mmgvps.models.trackers.base import Tracker, Tracks
from mmgvps.models.trackers.masks import Patch, Warp, cosines, overlaps, to_ious, unit
from mmgvps.registry import MODELS
from mmgvps.structures.frame import Frame
from mmgvps.structures.panoptic import Runs
from mmgvps.structures.segmentation import Segmentation


@dataclass
class MaskedTracks(Tracks):
    """The visible tracks share one label map, so warping and comparing them costs the same however
    many there are. Hidden tracks overlap whatever hides them, so each keeps a patch of its own."""

    hidden: list[Patch] = field(default_factory=list)

    def ious(self, warped: Runs, found: Segmentation) -> np.ndarray:
        count = len(found.things)
        joint = overlaps(warped, Runs.of(found.instances), len(self.rows), count)
        areas = joint.sum(0)
        for row, patch in enumerate(self.hidden, self.seen + 1):
            joint[row] = np.bincount(found.instances[patch.window][patch.mask], minlength=count + 1)
        return to_ious(joint, areas)

    def patches(self, warped: Runs, rows: np.ndarray) -> list[Patch]:
        numbers, _, boxes = warped.regions()
        box_of = dict(zip(numbers.tolist(), boxes.tolist(), strict=True))

        def cut(row: int) -> Patch:
            x1, y1, x2, y2 = box_of.get(row + 1, (0, 0, 0, 0))
            return Patch(x1, y1, self.visible[y1:y2, x1:x2] == row + 1)

        return [cut(row) if row < self.seen else self.hidden[row - self.seen] for row in rows]


@MODELS.register_module()
class KernelFlowTracker(Tracker):
    """The paper's tracker.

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
        init_cfg: Config | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.kernel_weight, self.iou_weight, self.threshold = kernel_weight, iou_weight, threshold
        self.max_missed, self.same_class = max_missed, same_class

    def new_state(self) -> MaskedTracks:
        return MaskedTracks()

    def update(self, state: MaskedTracks, frame: Frame, found: Segmentation) -> np.ndarray:
        """It counts in frames, whatever their rate. Without flow, masks stay where they were."""
        things, known = found.things, state.rows
        current = InstanceData(
            ids=np.zeros(len(things), int),
            labels=things.labels,
            kernels=unit(things.kernels if self.kernel_weight else np.zeros((len(things), 1))),
            missed=np.zeros(len(things), int),
        )
        if not len(known):
            return state.advance(current, found.instances)
        if frame.flow is not None and self.iou_weight:
            warp = Warp(frame.flow)
            state.visible, state.hidden = warp.labels(state.visible), warp.patches(state.hidden)
        warped = Runs.of(state.visible)
        similarity = self.kernel_weight * cosines(known.kernels, current.kernels)
        similarity += self.iou_weight * state.ious(warped, found)
        if self.same_class:
            similarity[known.labels[:, None] != current.labels] = -1e3
        old, new = linear_sum_assignment(similarity, maximize=True)
        good = similarity[old, new] >= self.threshold
        current.ids[new[good]] = known.ids[old[good]]

        known.missed += 1
        waiting = np.setdiff1d(np.flatnonzero(known.missed <= self.max_missed), old[good])
        state.hidden = state.patches(warped, waiting)
        return state.advance(current, found.instances, waiting)
