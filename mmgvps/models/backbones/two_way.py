"""A feature pyramid whose width and depth lie at the coarse levels, where they cost least."""

from collections.abc import Sequence
from itertools import pairwise

import torch.nn.functional as F
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmgvps.models.layers.building import Config
from mmgvps.models.layers.towers import Norm, Residual, projection
from mmgvps.registry import MODELS


@MODELS.register_module()
class TwoWayPyramid(BaseModule):
    """Passes context down from P5 to P3, and detail up again, as PANet does.

    P2 is only brought to `fine_channels`.

    Args:
        widths: Of P3, P4 and P5 inside the pyramid.
        down: For P3, P4 and P5, the dilation of each residual block on the way down.
        out_channels: Of the P3, P4 and P5 that it gives.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        norm: Norm,
        widths: Sequence[int] = (64, 128, 192),
        down: Sequence[Sequence[int]] = ((1,), (1,), (1, 2)),
        out_channels: int = 64,
        fine_channels: int = 32,
        init_cfg: Config | None = None,
    ) -> None:
        super().__init__(init_cfg)
        steps = list(pairwise(widths))
        self.lateral = nn.ModuleList(
            projection(inputs, width, norm)
            for inputs, width in zip(in_channels[1:], widths, strict=True)
        )
        fits = in_channels[0] == fine_channels
        self.fine = nn.Identity() if fits else projection(in_channels[0], fine_channels, norm)
        self.blocks = nn.ModuleList(
            nn.Sequential(*(Residual(width, norm, dilation) for dilation in dilations))
            for width, dilations in zip(widths, down, strict=True)
        )
        self.to_finer = nn.ModuleList(projection(coarse, fine, norm) for fine, coarse in steps)
        self.to_coarser = nn.ModuleList(
            projection(fine, coarse, norm, size=3, stride=2) for fine, coarse in steps
        )
        self.out = nn.ModuleList(projection(width, out_channels, norm) for width in widths)

    def forward(self, features: Sequence[Tensor]) -> tuple[Tensor, ...]:
        levels = [lateral(x) for lateral, x in zip(self.lateral, features[1:], strict=True)]
        for i in reversed(range(len(levels))):
            if i < len(self.to_finer):
                coarser = self.to_finer[i](levels[i + 1])
                levels[i] = levels[i] + F.interpolate(coarser, scale_factor=2, mode="bilinear")
            levels[i] = self.blocks[i](levels[i].relu())
        for i, to_coarser in enumerate(self.to_coarser):
            levels[i + 1] = (levels[i + 1] + to_coarser(levels[i])).relu()
        return self.fine(features[0]), *(
            out(x).relu() for out, x in zip(self.out, levels, strict=True)
        )
