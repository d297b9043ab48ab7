"""Temporal fusion, section 4.2."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmgvps.geometry.warping import warp_features
from mmgvps.models.layers.building import Config
from mmgvps.models.necks.base import Neck
from mmgvps.registry import MODELS
from mmgvps.structures.flow import Direction


@MODELS.register_module()
class TemporalFusion(Neck):
    """Adds context from the previous frame to every level of the current pyramid.

    Args:
        zero_init: Start as the identity, which leaves pre-trained features undisturbed. The paper
            starts from He initialisation.
    """

    def __init__(
        self, channels: int = 256, zero_init: bool = False, init_cfg: Config | None = None
    ) -> None:
        super().__init__(init_cfg)

        def conv(inputs: int, size: int = 1) -> nn.Conv2d:
            layer = nn.Conv2d(inputs, channels, size, padding=size // 2)
            nn.init.kaiming_normal_(layer.weight, a=0.1)
            nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
            return layer

        self.activate = nn.LeakyReLU(0.1, inplace=True)
        self.temporal = conv(2 * channels)
        self.spatial_in = conv(2 * channels)
        self.spatial = nn.Sequential(
            conv(2 * channels), self.activate, conv(channels, 3), self.activate
        )
        self.gate = conv(channels, 3)
        self.offset_in, self.offset_out = conv(channels), conv(channels)
        if zero_init:
            nn.init.zeros_(self.temporal.weight)
            nn.init.zeros_(self.offset_out.weight)

    @staticmethod
    def summarise(pyramid: Sequence[Tensor]) -> Tensor:
        """The mean of all levels at P2's size. A narrower P2 takes part in its first channels."""
        total = pyramid[-1] / len(pyramid)
        for level in pyramid[-2::-1]:  # coarse to fine, so that only one sum is at full size
            if missing := total.shape[1] - level.shape[1]:
                level = F.pad(level, (0, 0, 0, 0, 0, missing))
            total = F.interpolate(total, level.shape[-2:]).add_(level, alpha=1 / len(pyramid))
        return total

    def forward(
        self,
        pyramid: Sequence[Tensor],
        previous: Tensor | None,
        flow: Tensor,
        direction: Direction,
        first: Tensor | None = None,
    ) -> tuple[tuple[Tensor, ...], Tensor]:
        current = self.summarise(pyramid)
        size = current.shape[-2:]
        aligned = current
        if previous is not None:
            aligned = warp_features(previous, F.avg_pool2d(flow, 4) / 4, direction)
        if first is not None:
            aligned = torch.where(first, current, aligned)

        relevance = (aligned * current).sum(1, keepdim=True).sigmoid()  # equation 1
        both = torch.cat([aligned * relevance.to(aligned.dtype), current], 1)
        both = both.contiguous(memory_format=torch.channels_last)
        temporal = self.activate(self.temporal(both))
        local = self.activate(self.spatial_in(both))
        # With its own padding, avg_pool2d has a wrong channels-last gradient on CUDA in old torch.
        mean = F.avg_pool2d(F.pad(local, [1] * 4), 3, 2)
        local = torch.cat([F.max_pool2d(local, 3, 2, 1), mean], 1)
        local = self.spatial(local)
        # A 1x1 convolution commutes with upsampling, so it runs on the smaller map.
        spatial, offset = (
            F.interpolate(x, size, mode="bilinear") for x in (local, self.offset_in(local))
        )
        offset = self.offset_out(self.activate(offset))
        fused = offset.addcmul_(self.gate(spatial).sigmoid_(), temporal)

        levels = [pyramid[0] + fused[:, : pyramid[0].shape[1]]]
        for level in pyramid[1:]:
            fused = F.max_pool2d(fused, 2, ceil_mode=True)
            levels.append(level + fused)
        return tuple(levels), current
