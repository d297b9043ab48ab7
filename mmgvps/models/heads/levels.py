"""What the head's branches output, and how it is read at single cells."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

ELLIPSE = (2.0, 0.0, 0.0, -2.0, -2.0)  # the weights of the box terms that fill a box's ellipse


@dataclass
class Level:
    """The branches' outputs for things on one grid, each [B, channels, h, w]."""

    centres: Tensor  # logits, a channel per thing class
    kernels: Tensor  # before the embedding
    boxes: Tensor | None  # as in YOLOX: the centre's shift and the sides' logarithms, in cells
    cell: tuple[float, float]  # width and height of a cell in pixels
    sizes: tuple[float, float]  # of the things that it finds: root of box area, in pixels
    window: int = 3  # the side, in cells, over which its heatmaps are smoothed
    shift: float = (
        0.0  # from a mask cell's corner, where Panoptic FCN measures centres, in such cells
    )
    least_radius: int = 0  # of a centre's Gaussian, in cells

    def kernels_at(self, images: Tensor, cells: Tensor) -> Tensor:
        """The vectors [N, K, C] in `images` [N] at flat `cells` [N, K]."""
        return _at(self.kernels, images, cells)

    def boxes_at(self, images: Tensor, cells: Tensor) -> Tensor:
        """The boxes [N, K, 4] in pixels; see `kernels_at`."""
        assert self.boxes is not None
        dx, dy, log_width, log_height = _at(self.boxes, images, cells).unbind(2)
        rows, columns = divide(cells, self.boxes.shape[-1])
        x, y = (columns + 0.5 + dx) * self.cell[0], (rows + 0.5 + dy) * self.cell[1]
        half_x = log_width.clamp(max=8).exp() * self.cell[0] / 2
        half_y = log_height.clamp(max=8).exp() * self.cell[1] / 2
        return torch.stack([x - half_x, y - half_y, x + half_x, y + half_y], 2)


class StuffLevel(NamedTuple):
    regions: Tensor  # logits, a channel per class, things included
    kernels: Tensor


class Outputs(NamedTuple):
    things: list[Level]
    stuff: list[StuffLevel]
    merged: Tensor  # the Semantic FPN's features, at stride 4
    features: Tensor  # of masks: float32 [B, kernel_channels, H / 4, W / 4]


def divide(indices: Tensor, length: int) -> tuple[Tensor, Tensor]:
    """Quotient and remainder. The ONNX exporter cannot take `%` by a size that varies."""
    quotient = indices // length
    return quotient, indices - quotient * length


def _at(maps: Tensor, images: Tensor, cells: Tensor) -> Tensor:
    return maps.flatten(2).transpose(1, 2)[images[:, None], cells].float()


def box_terms(weights: Tensor, boxes: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The parts of a mask's logits that depend on the columns `x` and on the rows `y`.

    `weights` [..., 5] are those of 1, u, v, u^2 and v^2, where u and v run from -1 to 1 across
    `boxes` [..., 4]. `x` and `y` are [..., P] in pixels.
    """
    x1, y1, x2, y2 = boxes[..., None].unbind(-2)
    constant, of_u, of_v, of_uu, of_vv = weights[..., None].unbind(-2)
    u = ((2 * x - x1 - x2) / (x2 - x1).clamp(min=2)).clamp(-3, 3)
    v = ((2 * y - y1 - y2) / (y2 - y1).clamp(min=2)).clamp(-3, 3)
    return constant + u * (of_u + u * of_uu), v * (of_v + v * of_vv)
