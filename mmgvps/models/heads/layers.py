"""Building blocks of the head's branches."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from mmcv.cnn import build_norm_layer
from torch import Tensor, nn

from mmgvps.registry import MODELS

Norm = Mapping[str, Any] | None


def with_coordinates(features: Tensor) -> Tensor:
    """Append a row channel and a column channel, each running from -1 to 1."""
    batch, _, height, width = features.shape
    axes = (torch.linspace(-1, 1, n, device=features.device) for n in (height, width))
    grid = torch.stack(torch.meshgrid(*axes, indexing="ij"), -1).to(features.dtype)
    pixels = torch.cat([features.permute(0, 2, 3, 1), grid.expand(batch, -1, -1, -1)], -1)
    return pixels.permute(0, 3, 1, 2)


def output_conv(inputs: int, outputs: int, size: int, bias: float = 0.0) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, size, padding=size // 2)
    nn.init.normal_(conv.weight, std=0.01)
    nn.init.constant_(conv.bias, bias)  # type: ignore[arg-type]
    return conv


class DeformableConv(nn.Conv2d):
    """Modulated deformable 3x3 convolution as sampling and a 1x1 product: no compiled op."""

    def __init__(self, inputs: int, outputs: int, bias: bool) -> None:
        super().__init__(inputs, outputs, 3, padding=1, bias=bias)
        self.offsets = nn.Conv2d(inputs, 27, 3, padding=1)  # (dy, dx) per tap, then 9 modulations

    def forward(self, features: Tensor) -> Tensor:
        batch, _, height, width = features.shape
        offsets = self.offsets(features).float()
        taps = torch.arange(9, device=features.device).view(9, 1, 1)
        rows = torch.arange(height, device=features.device)[:, None] + taps // 3 - 1
        columns = torch.arange(width, device=features.device) + taps % 3 - 1
        y, x = offsets[:, 0:18:2] + rows, offsets[:, 1:18:2] + columns
        grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], -1)
        samples = F.grid_sample(features.float(), grid.flatten(1, 2), align_corners=False)
        samples = samples * offsets[:, 18:].sigmoid().reshape(batch, 1, -1, width)
        weight = self.weight.reshape(self.out_channels, -1, 1, 1)
        return F.conv2d(samples.reshape(batch, -1, height, width), weight, self.bias)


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

    def forward(self, features: Tensor, level: int = 0) -> Tensor:
        return self.norms[level % len(self.norms)](self.conv(features)).relu_()


class Tower(nn.ModuleList):
    def __init__(
        self,
        inputs: int,
        channels: int,
        depth: int,
        norm: Norm,
        levels: int = 1,
        deformable: bool = False,
    ) -> None:
        super().__init__(
            ConvUnit(channels if i else inputs, channels, norm, levels, deformable)
            for i in range(depth)
        )

    def forward(self, features: Tensor, level: int = 0) -> Tensor:
        for unit in self:
            features = unit(features, level)
        return features


def build(config: Mapping[str, Any], **derived: Any) -> Any:
    """Build a component, giving it the arguments that follow from the rest of the model."""
    return MODELS.build(dict(config), default_args=derived)
