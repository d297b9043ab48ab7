"""Stacks of convolutions."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import torch
import torch.nn.functional as F
from mmcv.cnn import build_norm_layer
from torch import Tensor, nn

from mmgvps.geometry.warping import sample

Norm = Mapping[str, Any] | None


def with_coordinates(features: Tensor) -> Tensor:
    """Append a row channel and a column channel, each running from -1 to 1."""
    batch, _, height, width = features.shape
    # Not linspace, which would fix the size of an exported graph.
    counts = (torch.arange(n, device=features.device) for n in (height, width))
    axes = (2 * count / count[-1].clamp(min=1) - 1 for count in counts)
    grid = torch.stack(torch.meshgrid(*axes, indexing="ij"), -1).to(features.dtype)
    pixels = torch.cat([features.permute(0, 2, 3, 1), grid.expand(batch, -1, -1, -1)], -1)
    return pixels.permute(0, 3, 1, 2)


def output_conv(inputs: int, outputs: int, size: int, bias: float = 0.0) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, size, padding=size // 2)
    nn.init.normal_(conv.weight, std=0.01)
    nn.init.constant_(conv.bias, bias)  # type: ignore[arg-type]
    return conv


def projection(
    inputs: int, outputs: int, norm: Norm, size: int = 1, stride: int = 1, dilation: int = 1
) -> nn.Sequential:
    """A convolution and its norm, with no activation."""
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2 * dilation, dilation, bias=not norm)
    return nn.Sequential(conv, build_norm_layer(dict(norm), outputs)[1] if norm else nn.Identity())


class Residual(nn.Module):
    """ResNet's basic block."""

    def __init__(self, channels: int, norm: Norm, dilation: int = 1) -> None:
        super().__init__()
        self.first = projection(channels, channels, norm, 3, dilation=dilation)
        self.second = projection(channels, channels, norm, 3)

    def forward(self, features: Tensor) -> Tensor:
        return (self.second(self.first(features).relu_()) + features).relu_()


class DeformableConv(nn.Conv2d):
    """Modulated deformable 3x3 convolution as sampling and a 1x1 product: no compiled op."""

    def __init__(self, inputs: int, outputs: int, bias: bool) -> None:
        super().__init__(inputs, outputs, 3, padding=1, bias=bias)
        self.offsets = nn.Conv2d(inputs, 27, 3, padding=1)  # (dy, dx) per tap, then 9 modulations

    def forward(self, features: Tensor) -> Tensor:
        height, width = features.shape[-2:]
        offsets = self.offsets(features).float().permute(0, 2, 3, 1)
        taps = torch.arange(9, device=features.device)
        rows = torch.arange(height, device=features.device).view(-1, 1, 1) + taps // 3 - 1
        columns = torch.arange(width, device=features.device)[:, None] + taps % 3 - 1
        y, x = offsets[..., 0:18:2] + rows, offsets[..., 1:18:2] + columns
        samples = sample(features, x, y, offsets[..., 18:].sigmoid()).flatten(3)
        weight = self.weight.permute(0, 2, 3, 1).reshape(self.out_channels, -1, 1, 1)
        return F.conv2d(samples.permute(0, 3, 1, 2), weight, self.bias)


class ConvUnit(nn.Module):
    """3x3 convolution, norm and ReLU, shared by `levels` pyramid levels.

    A batch norm is the exception: each level has its own, because their statistics differ.
    """

    def __init__(
        self, inputs: int, outputs: int, norm: Norm, levels: int = 1, deformable: bool = False
    ) -> None:
        super().__init__()
        self.conv = (
            DeformableConv(inputs, outputs, bias=not norm)
            if deformable
            else nn.Conv2d(inputs, outputs, 3, padding=1, bias=not norm)
        )
        copies = levels if norm and "BN" in norm["type"] else 1
        self.norms = nn.ModuleList(
            build_norm_layer(dict(norm), outputs)[1] if norm else nn.Identity()
            for _ in range(copies)
        )
        self.copies = nn.ModuleList()

    def unshare(self) -> None:
        """Give each batch norm a copy of the convolution, into which it can then be folded."""
        self.copies.extend(deepcopy(self.conv) for _ in self.norms[1:])

    def forward(self, features: Tensor, level: int = 0) -> Tensor:
        conv = self.copies[level - 1] if level and self.copies else self.conv
        return self.norms[level % len(self.norms)](conv(features)).relu_()


class Tower(nn.ModuleList):
    def __init__(
        self,
        inputs: int,
        channels: int,
        depth: int,
        norm: Norm,
        levels: int = 1,
        deformable: bool = False,
        coordinates: bool = False,
    ) -> None:
        super().__init__(
            ConvUnit(
                channels if i else inputs + 2 * coordinates, channels, norm, levels, deformable
            )
            for i in range(depth)
        )
        self.coordinates = coordinates

    def forward(self, features: Tensor, level: int = 0) -> Tensor:
        if self.coordinates:
            features = with_coordinates(features)
        for unit in self:
            features = unit(features, level)
        return features
