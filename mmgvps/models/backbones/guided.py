"""The backbone of `street-large`."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from mmgvps.models.backbones.colour_depth import ColourDepthBackbone
from mmgvps.models.layers.building import Config
from mmgvps.models.layers.frozen_vit import FrozenViT
from mmgvps.models.layers.towers import Norm, output_conv, projection
from mmgvps.registry import MODELS


@MODELS.register_module()
class GuidedBackbone(ColourDepthBackbone):
    """Adds a frozen ViT's tokens to P3, P4 and P5, before the pyramid and after it.

    The ViT knows what a region is, and the convolutional branch where it ends. What is added
    starts near 0, so training can start from a model without the ViT.

    Args:
        vit: Arguments of `FrozenViT`.
        channels: To which the tokens are reduced.
    """

    def __init__(
        self,
        colour: Config,
        fpn: Config,
        vit: Config,
        norm: Norm,
        channels: int = 256,
        out_channels: int = 64,
        depth: None = None,
        init_cfg: Config | None = None,
    ) -> None:
        super().__init__(colour, fpn, depth, init_cfg=init_cfg)
        self.vit = FrozenViT(**vit)
        self.guide = _Guide(
            self.vit.channels, channels, norm, self.colour[0].channels[1:], out_channels
        )

    def forward(self, inputs: Tensor, tokens: Tensor | None = None) -> tuple[Tensor, ...]:
        """`tokens` stand in for the ViT's, if they were cached."""
        guide = self.guide(self.vit(inputs) if tokens is None else tokens)
        encoder, pyramid = self.colour
        features = _added(encoder(inputs), self.guide.before, guide)
        return _added(pyramid(features), self.guide.after, guide)


class _Guide(nn.Module):
    def __init__(
        self, inputs: int, channels: int, norm: Norm, before: Sequence[int], after: int
    ) -> None:
        super().__init__()
        self.reduce = projection(inputs, channels, norm)
        self.mix = projection(channels, channels, norm)
        self.before = nn.ModuleList(output_conv(channels, width, 1) for width in before)
        self.after = nn.ModuleList(output_conv(channels, after, 1) for _ in before)

    def forward(self, tokens: Tensor) -> Tensor:
        reduced = self.reduce(tokens)
        return (reduced + self.mix(reduced.relu())).relu()


def _added(levels: tuple[Tensor, ...], convs: nn.ModuleList, guide: Tensor) -> tuple[Tensor, ...]:
    fine = F.interpolate(convs[0](guide), scale_factor=2, mode="bilinear")
    extra = fine, convs[1](guide), convs[2](F.avg_pool2d(guide, 2))
    return levels[0], *(level + more for level, more in zip(levels[1:], extra, strict=True))
