"""Temporal fusion on each level by itself. Not in the paper."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmgvps.geometry.warping import warp_features
from mmgvps.models.layers.building import MASK_STRIDE, Config
from mmgvps.models.necks.base import Neck
from mmgvps.registry import MODELS
from mmgvps.structures.flow import Direction

LEVELS = 4


@MODELS.register_module()
class GatedFusion(Neck):
    """Moves P2..P5 toward their warped past as far as a gate allows, and adds a residual.

    The gate sees the difference between the frames at the level's own resolution, so it can tell
    where the flow failed.
    """

    def __init__(
        self, channels: int = 256, hidden: int = 128, init_cfg: Config | None = None
    ) -> None:
        super().__init__(init_cfg)

        def unit(inputs: int) -> list[nn.Module]:
            conv = nn.Conv2d(inputs, hidden, 3, padding=1, bias=False)
            return [conv, nn.BatchNorm2d(hidden), nn.ReLU(inplace=True)]

        self.mix = nn.ModuleList()
        for _ in range(LEVELS):
            out = nn.Conv2d(hidden, 2 * channels, 1)
            for parameter in out.parameters():
                nn.init.zeros_(parameter)
            self.mix.append(nn.Sequential(*unit(2 * channels), *unit(hidden), out))

    @staticmethod
    def summarise(pyramid: Sequence[Tensor]) -> Tensor:
        """P2's channels, then as many that hold P3 to P5 side by side."""
        height, width = pyramid[0].shape[2:]
        coarse = torch.cat([F.pad(x, (0, 0, 0, height - x.shape[2])) for x in pyramid[1:LEVELS]], 3)
        return torch.cat([pyramid[0], F.pad(coarse, (0, width - coarse.shape[3]))], 1)

    def forward(
        self,
        pyramid: Sequence[Tensor],
        previous: Tensor | None,
        flow: Tensor,
        direction: Direction,
        first: Tensor | None = None,
    ) -> tuple[tuple[Tensor, ...], Tensor]:
        fused, left = list(pyramid), 0
        for i, mix in enumerate(self.mix):
            aligned = current = pyramid[i]
            if previous is not None:
                past, coarse = previous.chunk(2, 1)
                if i:
                    past = coarse[..., : current.shape[2], left : left + current.shape[3]]
                    left += current.shape[3]
                stride = MASK_STRIDE << i
                aligned = warp_features(past, F.avg_pool2d(flow, stride) / stride, direction)
            change = aligned - current if first is None else (aligned - current) * ~first
            gate, residual = mix(torch.cat([current, change], 1)).chunk(2, 1)
            fused[i] = current + (gate - 1).sigmoid() * change + residual
        return tuple(fused), self.summarise(pyramid)
