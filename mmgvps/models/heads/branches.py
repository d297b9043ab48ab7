"""The branches of the head, sections 3 and 4.3. `coordinates=False` drops their CoordConv."""

import math
from collections.abc import Sequence

import torch.nn.functional as F
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmgvps.models.layers.building import Config
from mmgvps.models.layers.towers import ConvUnit, Norm, Tower, output_conv
from mmgvps.registry import MODELS


@MODELS.register_module()
class PositionBranch(BaseModule):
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
        init_cfg: Config | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.tower = Tower(in_channels, channels, depth, norm, levels, deformable)
        self.split = [num_things, num_classes]
        self.out = output_conv(channels, sum(self.split), 3, math.log(prior / (1 - prior)))

    def forward(self, features: Tensor, level: int) -> Sequence[Tensor]:
        return self.out(self.tower(features, level)).float().split(self.split, 1)


@MODELS.register_module()
class KernelBranch(BaseModule):
    """The paper's kernel head: a vector per cell, and its embeddings for things and for stuff."""

    def __init__(
        self,
        in_channels: int,
        levels: int,
        norm: Norm,
        kernel_channels: int,
        channels: int = 256,
        depth: int = 3,
        coordinates: bool = True,
        init_cfg: Config | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.channels = channels
        self.tower = Tower(in_channels, channels, depth, norm, levels, coordinates=coordinates)
        self.out = output_conv(channels, channels, 3)
        self.embed_thing = nn.Linear(channels, kernel_channels)
        self.embed_stuff = nn.Linear(channels, kernel_channels)
        for embedding in (self.embed_thing, self.embed_stuff):
            nn.init.normal_(embedding.weight, std=0.01)
            nn.init.zeros_(embedding.bias)

    def forward(self, features: Tensor, level: int) -> Tensor:
        return self.out(self.tower(features, level))


@MODELS.register_module()
class BoxBranch(BaseModule):
    """For each cell, the box of an object centred there: [B, 4, h, w], see `Level`.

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
        coordinates: bool = True,
        init_cfg: Config | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.tower = Tower(in_channels, channels, depth, norm, levels, coordinates=coordinates)
        self.out = box_conv(channels, start_size)

    def forward(self, features: Tensor, level: int) -> Tensor:
        return self.out(self.tower(features, level))


def box_conv(channels: int, start_size: float) -> nn.Conv2d:
    conv = output_conv(channels, 4, 1)
    nn.init.constant_(conv.bias[2:], math.log(start_size))  # type: ignore[index]
    return conv


@MODELS.register_module()
class FeatureEncoder(BaseModule):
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
        deformable: bool = False,
        coordinates: bool = True,
        init_cfg: Config | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.channels = channels
        self.scales = nn.ModuleList(
            nn.ModuleList(
                ConvUnit(channels if i else in_channels, channels, norm) for i in range(units)
            )
            for units in (1, 1, 2, 3)
        )
        last_norm = norm if out_norm else None
        self.tower = Tower(channels, kernel_channels, depth, last_norm, 1, deformable, coordinates)

    def forward(self, pyramid: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """The Semantic FPN's merged features, and the mask features."""
        # Upsampling is linear, so the three coarse paths share their last, largest step.
        paths = []
        for features, units in zip(pyramid, self.scales, strict=False):
            for i, unit in enumerate(units.children()):
                features = unit(_double(features) if i else features)
            paths.append(features)
        merged = _double(paths[1] + paths[2] + paths[3]).add_(paths[0])
        return merged, self.tower(merged)


def _double(features: Tensor) -> Tensor:
    return F.interpolate(features, scale_factor=2, mode="bilinear")
