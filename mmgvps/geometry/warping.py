"""Moving the previous frame's maps onto the current frame's grid.

`flow` is [B, 2, H, W], (dx, dy) in cells of that grid.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mmgvps.structures.flow import Direction, Flow


def _destinations(flow: Tensor) -> tuple[Tensor, Tensor]:
    height, width = flow.shape[-2:]
    x = flow[:, 0] + torch.arange(width, device=flow.device)
    y = flow[:, 1] + torch.arange(height, device=flow.device)[:, None]
    return x, y


def source_cells(flow: Tensor, direction: Direction) -> Tensor:
    """For each current cell, the flat index of the previous cell that it shows: [B, H * W].

    A cell that shows none has the index H * W. Under forward flow, several previous cells can land
    on one current cell; the last in raster order wins.
    """
    height, width = flow.shape[-2:]
    cells = height * width
    x, y = (axis.round_() for axis in _destinations(flow.float()))
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    reached = torch.where(inside, y.int() * width + x.int(), cells).flatten(1).long()
    if direction == "backward":
        return reached
    origins = torch.arange(cells, device=flow.device).expand_as(reached)
    sources = reached.new_full((len(flow), cells + 1), cells)
    return sources.scatter_reduce_(1, reached, origins, "amax", include_self=False)[:, :cells]


def source_pixels(flow: Flow) -> np.ndarray:
    """`source_cells` for one frame on the host, as [H, W]."""
    vectors = torch.from_numpy(flow.vectors).permute(2, 0, 1)[None]
    return source_cells(vectors, flow.direction).numpy().reshape(flow.shape[:2])


def _taps(position: Tensor, length: int) -> list[tuple[Tensor, Tensor]]:
    """The two cells around each position, each with its weight, which is 0 outside."""
    low = position.floor()
    return [
        (cell.int().clamp(0, length - 1), weight * ((cell >= 0) & (cell < length)))
        for cell, weight in ((low, low + 1 - position), (low + 1, position - low))
    ]


def sample(features: Tensor, x: Tensor, y: Tensor, gain: Tensor | float = 1.0) -> Tensor:
    """Bilinear samples [B, ..., C] of `features` [B, C, h, w], which are 0 outside.

    `x`, `y` and `gain` are [B, ...]. This is `grid_sample`, staying channels-last and in half
    precision.
    """
    batch, channels, height, width = features.shape
    rows = features.permute(0, 2, 3, 1).reshape(-1, channels)
    first = torch.arange(batch, device=x.device).int().view(-1, *[1] * (x.ndim - 1)) * height
    across, down = _taps(x, width), _taps(y, height)
    cells = torch.stack([(r + first) * width + c for r, _ in down for c, _ in across], -1).reshape(
        -1, 4
    )
    weights = torch.stack([v * gain * u for _, v in down for _, u in across], -1).reshape(-1, 4)
    if torch.compiler.is_compiling():  # ONNX has no such op, and the compiler fuses this form
        samples = (F.embedding(cells, rows) * weights[..., None].to(rows.dtype)).sum(1)
    else:
        rows = rows.float() if torch.is_grad_enabled() else rows
        samples = F.embedding_bag(
            cells, rows, mode="sum", per_sample_weights=weights.to(rows.dtype)
        )
    return samples.view(*x.shape, channels).to(features.dtype)


def warp_features(features: Tensor, flow: Tensor, direction: Direction) -> Tensor:
    """Warp [B, C, H, W], bilinearly where the flow is backward. Holes are 0."""
    if direction == "backward":
        return sample(features, *_destinations(flow.float())).permute(0, 3, 1, 2)
    batch, channels, height, width = features.shape
    rows = F.pad(features.flatten(2).transpose(1, 2), (0, 0, 0, 1))
    images = torch.arange(batch, device=flow.device)[:, None]
    moved = rows[images, source_cells(flow, direction)]
    return moved.view(batch, height, width, channels).permute(0, 3, 1, 2)
