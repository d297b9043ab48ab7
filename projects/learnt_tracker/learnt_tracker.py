"""A tracker with weights: it learns what objects look like, and matches by that alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.structures import InstanceData
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn

from mmgvps.models.heads.targets import make_targets
from mmgvps.models.losses.identity import IdentityLoss
from mmgvps.models.trackers.base import Tracker, Tracks
from mmgvps.registry import MODELS
from mmgvps.structures.frame import Frame
from mmgvps.structures.segmentation import Segmentation


@MODELS.register_module()
class LearntTracker(Tracker):
    """Pools a map of looks over each mask, and matches the embeddings by their cosine.

    Args:
        patience: Seconds for which a hidden track is kept.
    """

    def __init__(self, in_channels: int, patience: float = 1.0, init_cfg: Any = None) -> None:
        super().__init__(init_cfg)
        self.patience = patience
        self.looks = nn.Conv2d(in_channels, 32, 3, padding=1)
        self.embed = nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 16))
        self.loss_identity = IdentityLoss(16, loss_weight=0.5)

    def describe(self, pyramid: Sequence[Tensor]) -> dict[str, Tensor]:
        return {"looks": self.looks(pyramid[0]).float()}

    def _embed(self, looks: Tensor, masks: Tensor) -> Tensor:
        """From maps [N, C, h, w] and masks [N, h, w] to unit vectors."""
        pooled = (looks * masks[:, None]).sum((2, 3)) / masks.sum((1, 2))[:, None].clamp(min=1e-6)
        return F.normalize(self.embed(pooled).float(), dim=1)

    def loss(self, pyramid: Sequence[Tensor], samples: Sequence[Any]) -> dict[str, Tensor]:
        looks = self.describe(pyramid)["looks"]
        things = make_targets(samples, looks, num_classes=255).things
        vectors = self._embed(looks[things.images], things.masks)
        with torch.autocast(looks.device.type, enabled=False):
            return {"loss_track": self.loss_identity(vectors, things.videos, things.segments)}

    def new_state(self) -> Tracks:
        return Tracks()

    def update(self, state: Tracks, frame: Frame, found: Segmentation) -> np.ndarray:
        looks, count = found.features["looks"], len(found.things)
        masks = found.instances[2::4, 2::4] == np.arange(count)[:, None, None] + 1
        masks = torch.from_numpy(masks).to(looks)
        vectors = self._embed(looks[..., : masks.shape[1], : masks.shape[2]], masks).cpu().numpy()
        current = InstanceData(ids=np.zeros(count, int), vectors=vectors, age=np.zeros(count))
        if not len(known := state.rows):
            return state.advance(current, found.instances)
        gains = (known.vectors @ vectors.T - self.loss_identity.threshold).clip(0)
        old, new = linear_sum_assignment(gains, maximize=True)
        old, new = old[gains[old, new] > 0], new[gains[old, new] > 0]
        current.ids[new] = known.ids[old]
        known.age += frame.elapsed or 0.1
        waiting = np.setdiff1d(np.flatnonzero(known.age <= self.patience), old)
        return state.advance(current, found.instances, waiting)
