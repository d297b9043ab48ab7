"""The four branches of the head, sections 3 and 4.3."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmgvps.models.heads.layers import ConvUnit, Norm, Tower, output_conv, with_coordinates
from mmgvps.registry import MODELS


@MODELS.register_module()
class PositionBranch(nn.Module):
    """The paper's position head: logits of thing centres and of each class's region.

    Args:
        prior: The probability that every output starts from.
    """

    def __init__(
        self,
        in_channels: int,
        levels: int,
        norm: Norm,
        num_things: int,
        num_classes: int,
        channels: int = 256,
        depth: int = 3,
        deformable: bool = False,
        prior: float = 0.1,
    ) -> None:
        super().__init__()
        self.tower = Tower(in_channels, channels, depth, norm, levels, deformable)
        self.split = [num_things, num_classes]
        self.out = output_conv(channels, sum(self.split), 3, math.log(prior / (1 - prior)))

    def forward(self, features: Tensor, level: int) -> Sequence[Tensor]:
        return self.out(self.tower(features, level)).float().split(self.split, 1)


@MODELS.register_module()
class KernelBranch(nn.Module):
    """The paper's kernel head: a vector per cell, and its embeddings for things and for stuff."""

    def __init__(
        self,
        in_channels: int,
        levels: int,
        norm: Norm,
        kernel_channels: int,
        channels: int = 256,
        depth: int = 3,
    ) -> None:
        super().__init__()
        self.tower = Tower(in_channels + 2, channels, depth, norm, levels)
        self.out = output_conv(channels, channels, 3)
        self.embed_thing = nn.Linear(channels, kernel_channels)
        self.embed_stuff = nn.Linear(channels, kernel_channels)
        for embedding in (self.embed_thing, self.embed_stuff):
            nn.init.normal_(embedding.weight, std=0.01)
            nn.init.zeros_(embedding.bias)

    def forward(self, features: Tensor, level: int) -> Tensor:
        return self.out(self.tower(with_coordinates(features), level))


@MODELS.register_module()
class BoxBranch(nn.Module):
    """For each cell, the box of an object centred there: [B, 4, h, w], x1 y1 x2 y2 in cells.

    Args:
        start_size: The side of the first boxes, in cells. They must overlap their targets for the
            IoU loss to have a gradient.
    """

    def __init__(
        self,
        in_channels: int,
        levels: int,
        norm: Norm,
        channels: int = 256,
        depth: int = 3,
        start_size: float = 8.0,
    ) -> None:
        super().__init__()
        self.tower = Tower(in_channels + 2, channels, depth, norm, levels)
        self.out = output_conv(channels, 4, 1)
        nn.init.constant_(self.out.bias[2:], math.log(start_size))  # type: ignore[index]

    def forward(self, features: Tensor, level: int) -> Tensor:
        shift, log_size = (
            self.out(self.tower(with_coordinates(features), level)).float().chunk(2, 1)
        )
        y, x = (torch.arange(n, device=shift.device) + 0.5 for n in shift.shape[-2:])
        centre = shift + torch.stack(torch.meshgrid(x, y, indexing="xy"))
        half = log_size.clamp(max=8).exp() / 2
        return torch.cat([centre - half, centre + half], 1)


@MODELS.register_module()
class FeatureEncoder(nn.Module):
    """Semantic FPN over P2..P5, then convolutions that give the mask features at stride 4.

    Args:
        out_norm: Use the norm in the last convolutions too. Panoptic FCN does not; short
            trainings gain from it.
    """

    def __init__(
        self,
        in_channels: int,
        norm: Norm,
        kernel_channels: int,
        channels: int = 256,
        depth: int = 3,
        out_norm: bool = False,
    ) -> None:
        super().__init__()
        self.scales = nn.ModuleList(
            nn.ModuleList(
                ConvUnit(channels if i else in_channels, channels, norm) for i in range(units)
            )
            for units in (1, 1, 2, 3)
        )
        self.tower = Tower(channels + 2, kernel_channels, depth, norm if out_norm else None)

    def forward(self, pyramid: Sequence[Tensor]) -> Tensor:
        # Upsampling is linear, so the three coarse paths share their last, largest step.
        paths = []
        for features, units in zip(pyramid, self.scales, strict=False):
            for i, unit in enumerate(units.children()):
                features = unit(_double(features) if i else features)
            paths.append(features)
        return self.tower(with_coordinates(paths[0] + _double(paths[1] + paths[2] + paths[3])))


def _double(features: Tensor) -> Tensor:
    return F.interpolate(features, scale_factor=2, mode="bilinear")
