"""Task-aligned assignment (Feng et al., TOOD, 2021): a thing is learnt where it is found best."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from mmengine.structures import InstanceData
from torch import Tensor

from mmgvps.models.layers.boxes import paired_ious

LEAST_REACH = 6.0  # pixels from a box's centre, within which a cell is a candidate in any case


class Matches(NamedTuple):
    """For each of N things, its K best cells, best first."""

    cells: Tensor  # [N, K]
    quality: Tensor  # [N, K], the score that each should give; 0 where it is not the thing's


@torch.no_grad()
def align(
    logits: Tensor, boxes: Tensor, points: Tensor, things: InstanceData, count: int
) -> Matches:
    """Match `things` to the cells at `points` [P, 2], whose outputs are [B, P, classes or 4].

    A cell goes to the thing that its box overlaps most. A thing's best cell should score the best
    IoU that any of its cells reaches, and the others less.
    """
    low, high = things.bboxes[:, None].tensor_split(2, 2)
    reach = ((high - low) / 2).clamp(min=LEAST_REACH)
    inside = ((points - (low + high) / 2).abs() <= reach).all(2)
    ious = paired_ious(things.bboxes[:, None], boxes[things.images]).clamp(min=1e-3)
    fit = logits[things.images, :, things.labels].sigmoid().sqrt() * ious**6 * inside
    fit, cells = fit.topk(min(count, len(points)))
    ious = ious.gather(1, cells) * (fit > 0)
    places = (things.images[:, None] * len(points) + cells).flatten()
    most = ious.new_zeros(len(logits) * len(points))
    most.scatter_reduce_(0, places, ious.flatten(), "amax")
    own = ious == most[places].view_as(ious)
    fit, order = (fit * own).sort(1, descending=True)
    best = F.pad(ious * own, (0, 1)).amax(1, keepdim=True)
    return Matches(cells.gather(1, order), fit / fit[:, :1].clamp(min=1e-30) * best)
