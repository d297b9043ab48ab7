"""The method as the paper words it, on whole masks: the baseline, and the tests' oracle."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.structures import InstanceData
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from mmgvps.geometry.warping import source_pixels
from mmgvps.models.heads.candidates import select_things
from mmgvps.models.heads.settings import Settings
from mmgvps.models.trackers.base import Tracker
from mmgvps.structures.frame import Frame
from mmgvps.structures.segmentation import Segmentation


def merge(
    proposals: dict[str, Tensor], shape: tuple[int, int], num_things: int, settings: Settings
) -> Segmentation:
    """Whole-image masks, zeroed outside their boxes, and Panoptic FCN's merge."""

    def enlarge(maps: Tensor) -> Tensor:
        large = F.interpolate(maps[:, None], scale_factor=4, mode="bilinear")
        return large[:, 0, : shape[0], : shape[1]]

    proposals = dict(proposals)
    features, class_scores = proposals.pop("features"), proposals.pop("class_scores")
    things = select_things(InstanceData(**proposals), settings)
    masks = torch.einsum("nc,chw->nhw", things.kernels, features).sigmoid()
    if "bboxes" in things:
        x1, y1, x2, y2 = (things.bboxes / 4).T[..., None, None]
        y, x = (torch.arange(n, device=masks.device) for n in masks.shape[1:])
        masks *= (x >= x1.floor()) & (x < x2.ceil())
        masks *= (y[:, None] >= y1.floor()) & (y[:, None] < y2.ceil())
    sure = masks > settings.mask_thr
    things.scores = things.scores * (masks * sure).sum((1, 2)) / (sure.sum((1, 2)) + 1e-6)
    masks = enlarge(masks) > settings.mask_thr

    instances = torch.zeros(shape, dtype=torch.int, device=masks.device)
    classes, kept = torch.full_like(instances, len(class_scores), dtype=torch.uint8), []
    for i in things.scores.argsort(descending=True).tolist():
        free = masks[i] & (instances == 0)
        hidden = 1 - free.count_nonzero() / masks[i].count_nonzero()
        if things.scores[i] >= settings.score_thr and hidden <= settings.max_overlap:
            kept.append(i)
            classes.masked_fill_(free, things.labels[i])
            instances.masked_fill_(free, len(kept))
    winners = enlarge(class_scores).max(0).indices
    for index in range(num_things, len(class_scores)):
        free = (winners == index) & (instances == 0)
        if free.count_nonzero() >= settings.stuff_area:
            classes.masked_fill_(free, index)
    things = things.numpy()[np.array(kept, int)]
    return Segmentation(classes.cpu().numpy(), instances.cpu().numpy(), things)


class WholeMaskTracker(Tracker):
    """Section 4.4 with a whole mask per track."""

    def __init__(self, threshold: float = 0.9, max_missed: int = 2) -> None:
        super().__init__()
        self.threshold, self.max_missed = threshold, max_missed

    def new_state(self) -> Any:
        return SimpleNamespace(tracks=[], next_id=1)

    def update(self, state: Any, frame: Frame, seen: Segmentation) -> np.ndarray:
        instances, things, flow = seen.instances, seen.things, frame.flow
        found = [
            {"mask": instances.ravel() == i + 1, "kernel": k / np.linalg.norm(k), "missed": 0}
            for i, k in enumerate(things.kernels)
        ]
        sources = None if flow is None else source_pixels(flow).ravel()
        for track in state.tracks:
            track["missed"] += 1
            if sources is not None:
                track["mask"] = np.append(track["mask"], False).take(sources)
        if state.tracks and found:
            old, new = (
                {key: np.stack([t[key] for t in side], dtype="f4") for key in ("mask", "kernel")}
                for side in (state.tracks, found)
            )
            shared = old["mask"] @ new["mask"].T
            union = old["mask"].sum(1)[:, None] + new["mask"].sum(1) - shared
            similarity = old["kernel"] @ new["kernel"].T + shared / np.maximum(union, 1)
            for n, m in zip(*linear_sum_assignment(-similarity), strict=True):
                if similarity[n, m] >= self.threshold:
                    found[m]["id"], state.tracks[n]["missed"] = state.tracks[n]["id"], np.inf
        for track in found:
            if "id" not in track:
                track["id"], state.next_id = state.next_id, state.next_id + 1
        state.tracks = found + [t for t in state.tracks if t["missed"] <= self.max_missed]
        return np.array([track["id"] for track in found], int)
