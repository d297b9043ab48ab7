"""A large model's features as a target."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmgvps.registry import MODELS


@MODELS.register_module()
class ImitationLoss(nn.Module):
    """Has P3, P4 and P5 predict a ViT's tokens, which say more of a pixel than its class does.

    Args:
        in_channels: Of those levels together.
        channels: Of the tokens.
    """

    def __init__(
        self, in_channels: int, channels: int, hidden: int = 256, loss_weight: float = 1.0
    ) -> None:
        super().__init__()
        self.loss_weight = loss_weight
        self.predictor = nn.Sequential(
            nn.Conv2d(in_channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, channels, 1)
        )

    def forward(self, pyramid: Sequence[Tensor], tokens: Tensor) -> Tensor:
        """`tokens` [B, C, h, w] lie on P4, and are 0 where they are unknown."""
        coarse = F.interpolate(pyramid[3], scale_factor=2, mode="bilinear")
        found = self.predictor(torch.cat([F.avg_pool2d(pyramid[1], 2), pyramid[2], coarse], 1))
        found, wanted = (x.permute(0, 2, 3, 1).flatten(0, 2).float() for x in (found, tokens))
        known = (wanted[:, 0] != 0).float()
        count = known.sum().clamp(min=1)
        wanted = wanted - wanted.sum(0) / count  # what all share would make every cosine high
        lengths = (found.norm(dim=1) * wanted.norm(dim=1)).clamp(min=1e-6)
        return self.loss_weight * ((1 - (found * wanted).sum(1) / lengths) * known).sum() / count
