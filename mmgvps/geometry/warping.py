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


def warp_features(features: Tensor, flow: Tensor, direction: Direction) -> Tensor:
    """Warp [B, C, H, W], bilinearly where the flow is backward. Holes are 0."""
    batch, channels, height, width = features.shape
    if direction == "backward":
        x, y = _destinations(flow.float())
        grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], -1)
        return F.grid_sample(features.float(), grid, align_corners=False).to(features.dtype)
    rows = F.pad(features.flatten(2).transpose(1, 2), (0, 0, 0, 1))
    sources = source_cells(flow, direction)[..., None].expand(-1, -1, channels)
    return rows.gather(1, sources).view(batch, height, width, channels).permute(0, 3, 1, 2)
