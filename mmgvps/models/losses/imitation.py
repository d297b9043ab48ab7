"""A large model's features as a target."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmgvps.models.layers.building import Config
from mmgvps.models.layers.frozen_vit import FrozenViT
from mmgvps.registry import MODELS


@MODELS.register_module()
class ImitationLoss(nn.Module):
    """Has P3, P4 and P5 predict a ViT's tokens, which say more of a pixel than its class does.

    Args:
        in_channels: Of those levels together.
        vit: Arguments of the `FrozenViT`, which sees each batch. It is meant for a GPU.
    """

    def __init__(
        self, in_channels: int, vit: Config, hidden: int = 256, loss_weight: float = 1.0
    ) -> None:
        super().__init__()
        self.vit, self.loss_weight = FrozenViT(**vit), loss_weight
        self.channels = self.vit.network.embed_dim  # of its last layer
        self.predictor = nn.Sequential(
            nn.Conv2d(in_channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, self.channels, 1)
        )

    def forward(self, pyramid: Sequence[Tensor], inputs: Tensor) -> Tensor:
        tokens = self.vit(inputs[:, :3])[:, -self.channels :]
        coarse = F.interpolate(pyramid[3], scale_factor=2, mode="bilinear")
        found = self.predictor(torch.cat([F.avg_pool2d(pyramid[1], 2), pyramid[2], coarse], 1))
        found, wanted = (x.permute(0, 2, 3, 1).flatten(0, 2).float() for x in (found, tokens))
        wanted = wanted - wanted.mean(0)  # what all share would make every cosine high
        return self.loss_weight * (1 - F.cosine_similarity(found, wanted).mean())
