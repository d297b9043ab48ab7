"""What the losses of things compare, for all instances of a batch at once."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmgvps.models.heads import targets
from mmgvps.models.heads.levels import Level, box_terms
from mmgvps.models.layers.building import MASK_STRIDE, upload
from mmgvps.structures.panoptic import split_codes


class MaskPairs(NamedTuple):
    """K masks for each of N things, on P pixels."""

    logits: Tensor  # [N, K, P]
    wanted: Tensor  # [N, P]
    depth: Tensor | None  # [(N,) P]
    weights: Tensor  # [N, K]


def assign(
    levels: Sequence[Level], truth: targets.Targets, positions: int
) -> tuple[list[Tensor], InstanceData, Tensor | None]:
    """Each thing counts once on every level that its size is assigned to.

    Returns each level's wanted heatmaps; the pairs of a thing and a level, see `_best_cells`, with
    their `rows` in the truth and, on the host, `owners`, their images; and the predicted and
    wanted boxes [N, 2, 4], if the levels have any.
    """
    sides = truth.things.bboxes[:, 2:] - truth.things.bboxes[:, :2]
    heatmaps, pairs, owners, boxes, real = [], [], [], [], []
    for level in levels:
        fitting = ((truth.sizes >= level.sizes[0]) & (truth.sizes <= level.sizes[1])).nonzero()[
            :, 0
        ]
        assigned, cell = (
            upload(x, sides.device) for x in (fitting, truth.sizes.new_tensor(level.cell))
        )
        things = truth.things[assigned]
        owners.append(truth.images[fitting])
        cells = ((things.centres + level.shift) * MASK_STRIDE / cell).long()
        radii = targets.gaussian_radius(sides[assigned] / cell).clamp(min=level.least_radius)
        heatmaps.append(targets.centre_heatmaps(things, cells, radii, level.centres.shape))
        pairs.append(_best_cells(level, things, positions))
        pairs[-1].rows = assigned
        if level.boxes is not None:
            drawn, exists = targets.cells_near(cells, radii, level.centres.shape[-2:], positions)
            predicted = level.boxes_at(things.images, drawn)
            wanted = things.bboxes[:, None].expand_as(predicted)
            boxes.append(torch.stack([predicted, wanted], 2).flatten(0, 1))
            real.append(exists.flatten())
    joined = InstanceData.cat(pairs)
    joined.set_metainfo({"owners": torch.cat(owners)})
    return heatmaps, joined, torch.cat(boxes)[torch.cat(real).nonzero()[:, 0]] if boxes else None


def _best_cells(level: Level, things: InstanceData, count: int) -> InstanceData:
    """What the level holds at each thing's most confident cells, weighted by that confidence."""
    inside = targets.resize(things.masks, level.centres.shape[-2:]) > 0.1
    scores = (level.centres.sigmoid()[things.images, things.labels] * inside).flatten(1)
    scores, cells = scores.topk(min(count, scores.shape[1]))
    surplus = (0, count - cells.shape[1])
    scores, cells = F.pad(scores, surplus), F.pad(cells, surplus)
    best = InstanceData(
        vectors=level.kernels_at(things.images, cells),
        weights=scores / scores.sum(1, keepdim=True).clamp(min=1e-8),
    )
    if level.boxes is not None:
        best.bboxes = level.boxes_at(things.images, cells).detach()
    return best


def masks_on_map(
    pairs: InstanceData, owners: Tensor, features: Tensor, truth: targets.Targets
) -> Iterator[MaskPairs]:
    """On the whole of `features` [B, C, h, w], by image. `owners` are the pairs', on the host."""
    ordered = pairs[upload(owners.argsort(stable=True), features.device)]
    ends = owners.bincount(minlength=len(features)).cumsum(0).tolist()
    for image, (start, end) in enumerate(pairwise([0, *ends])):
        own, depth = ordered[start:end], truth.depth
        logits = own.kernels[..., : features.shape[1]] @ features[image].flatten(1)
        wanted = truth.things.masks[own.rows].flatten(1)
        yield MaskPairs(
            logits, wanted, depth if depth is None else depth[image].flatten(), own.weights
        )


def masks_at_points(
    pairs: InstanceData, features: Tensor, truth: targets.Targets, side: int
) -> Iterator[MaskPairs]:
    """At full resolution, on `side` squared labelled pixels in and around each box."""
    batch, channels, height, width = features.shape
    images = truth.things.images[pairs.rows, None]
    x, y = targets.pixels_around(truth.things.bboxes[pairs.rows], side, truth.codes.shape[1:])
    # The batch is sampled as one tall image.
    tall = features.transpose(0, 1).flatten(1, 2)[None]
    across, down = (x + 0.5) / MASK_STRIDE, ((y + 0.5) / MASK_STRIDE).clamp(0.5, height - 0.5)
    grid = 2 * torch.stack([across / width, (down / height + images) / batch], 2) - 1
    points = F.grid_sample(tall, grid[None], padding_mode="border", align_corners=False)
    kernels, weights = pairs.kernels.tensor_split([channels], -1)
    logits = kernels @ points[0].transpose(0, 1)
    if weights.shape[-1]:
        logits = sum(box_terms(weights, pairs.bboxes, x[:, None] + 0.5, y[:, None] + 0.5), logits)
    indices, numbers = split_codes(truth.codes[images, y, x])
    wanted = numbers == truth.things.numbers[pairs.rows, None]
    depth = None if truth.depth is None else truth.depth[images, y // MASK_STRIDE, x // MASK_STRIDE]
    void = indices == truth.classes.shape[1]
    yield MaskPairs(logits.masked_fill(void[:, None], -20), wanted.float(), depth, pairs.weights)


def mask_loss(loss: nn.Module, groups: Iterable[MaskPairs], count: int) -> Tensor:
    """The mean over the `count` pairs of all groups."""
    sums = [
        (loss(logits, wanted, depth) * weights).sum() for logits, wanted, depth, weights in groups
    ]
    return torch.stack(sums).sum() / max(count, 1)
