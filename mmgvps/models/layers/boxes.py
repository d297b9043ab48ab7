"""Overlaps of boxes. mmdet's and torchvision's forms make the host wait for a GPU."""

import torch
from torch import Tensor


def _area(low: Tensor, high: Tensor) -> Tensor:
    width, height = (high - low).clamp(min=0).unbind(-1)
    return width * height


def paired_ious(first: Tensor, second: Tensor, generalised: bool = False) -> Tensor:
    """Of boxes [..., 4] that broadcast. The `generalised` IoU falls to -1 as they part."""
    (low, high), (start, end) = first.tensor_split(2, -1), second.tensor_split(2, -1)
    shared = _area(torch.maximum(low, start), torch.minimum(high, end))
    union = (_area(low, high) + _area(start, end) - shared).clamp(min=1e-6)
    if not generalised:
        return shared / union
    hull = _area(torch.minimum(low, start), torch.maximum(high, end)).clamp(min=1e-6)
    return shared / union - (hull - union) / hull
