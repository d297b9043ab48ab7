"""A head in the manner of Panoptic-DeepLab: each pixel of a thing points to its object's centre."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmgvps.models.heads.base import Head
from mmgvps.models.heads.decoding import best_classes
from mmgvps.models.heads.targets import make_targets
from mmgvps.models.layers.towers import Tower
from mmgvps.registry import MODELS
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.segmentation import Segmentation

REACH = 8.0  # cells of stride 4 for an output of 1


def _cells(like: Tensor) -> Tensor:
    """Each cell's own (x, y), [2, h, w]."""
    y, x = (torch.arange(n, device=like.device) for n in like.shape[-2:])
    return torch.stack(torch.meshgrid(x, y, indexing="xy")).float()


@MODELS.register_module()
class CentreHead(Head):
    """Classifies each cell, and groups those of things by the centres that they point to.

    Args:
        least_votes: The cells that must point to about one place for an object to be there.
    """

    def __init__(
        self, classes: LabelSpace, in_channels: int, least_votes: int = 12, init_cfg: Any = None
    ) -> None:
        super().__init__(init_cfg)
        self.space, self.least_votes = classes, least_votes
        self.tower = Tower(in_channels, 48, 3, {"type": "BN"})
        self.classify, self.point = nn.Conv2d(48, len(classes), 1), nn.Conv2d(48, 2, 1)

    def forward(self, pyramid: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Class logits, and the centre that each cell points to, at stride 4."""
        levels = [F.interpolate(x, pyramid[0].shape[2:], mode="bilinear") for x in pyramid]
        features = self.tower(sum(levels))
        return self.classify(features).float(), _cells(features) + REACH * self.point(
            features
        ).float()

    def loss(self, pyramid: Sequence[Tensor], samples: Sequence[Any]) -> dict[str, Tensor]:
        logits, centres = self(pyramid)
        truth = make_targets(samples, logits, len(self.space))
        things = truth.things
        misses = (centres[things.images] - things.centres[..., None, None]).abs().sum(1)
        return {
            "loss_class": F.cross_entropy(logits, truth.classes),
            "loss_centre": (misses * things.masks).sum() / things.masks.sum().clamp(min=1) / REACH,
        }

    def propose(self, pyramid: Sequence[Tensor]) -> dict[str, Tensor]:
        logits, centres = self(pyramid)
        return {"logits": logits[0], "centres": centres[0]}

    def decode(self, proposals: dict[str, Tensor], shape: tuple[int, int]) -> Segmentation:
        classes = best_classes(proposals["logits"], shape)
        on_thing = classes < self.space.num_things
        points = proposals["centres"].cpu().numpy().repeat(4, 1).repeat(4, 2)
        points = points[:, : shape[0], : shape[1]][:, on_thing].T
        numbers, labels = np.zeros(len(points), np.int32), []
        while not numbers.all():
            # The most voted place takes the free pixels that point near it.
            places, votes = np.unique(points[numbers == 0] // 2, axis=0, return_counts=True)
            near = (numbers == 0) & (np.abs(points - 2 * places[votes.argmax()] - 1).max(1) < 4)
            if near.sum() < 16 * self.least_votes:
                break
            labels.append(np.bincount(classes[on_thing][near]).argmax())
            numbers[near] = len(labels)
        instances = np.zeros(shape, np.int32)
        instances[on_thing] = numbers
        classes[on_thing] = np.array([len(self.space), *labels])[numbers]  # void without an object
        things = InstanceData(labels=np.array(labels, int), scores=np.ones(len(labels)))
        return Segmentation(classes, instances, things)

    def class_rows(self, space: LabelSpace) -> dict[str, list[str]]:
        names = [category.name for category in space.categories]
        return {"classify.weight": names, "classify.bias": names}
