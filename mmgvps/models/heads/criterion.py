"""What the losses of things compare, for all instances of a batch at once."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from mmengine.structures import InstanceData
from torch import Tensor

from mmgvps.models.heads import targets
from mmgvps.models.heads.levels import Level, box_terms
from mmgvps.models.layers.building import MASK_STRIDE, upload
from mmgvps.structures.panoptic import split_codes

MaskPairs = tuple[Tensor, Tensor, Tensor | None]  # logits [N, K, P], the truth [N, P], and depth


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


def by_image(pairs: InstanceData, owners: Tensor, features: Tensor) -> list[InstanceData]:
    """The pairs of each image in the batch `features`. `owners` are their images, on the host."""
    ordered = pairs[upload(owners.argsort(stable=True), features.device)]
    ends = owners.bincount(minlength=len(features)).cumsum(0).tolist()
    return [ordered[start:end] for start, end in pairwise([0, *ends])]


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
    pairs: InstanceData, features: Tensor, truth: targets.Targets, image: int
) -> MaskPairs:
    """On the whole of one image's `features` [C, h, w]."""
    depth = None if truth.depth is None else truth.depth[image].flatten()
    return pairs.kernels @ features.flatten(1), truth.things.masks[pairs.rows].flatten(1), depth


def masks_at_points(
    pairs: InstanceData, features: Tensor, truth: targets.Targets, image: int, side: int
) -> MaskPairs:
    """At full resolution, on `side` squared labelled pixels in and around each box."""
    height, width = size = truth.codes.shape[1:]
    x, y = targets.pixels_around(truth.things.bboxes[pairs.rows], side, size)
    grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], 2)
    points = F.grid_sample(features[None], grid[None], padding_mode="border", align_corners=False)
    kernels, weights = pairs.kernels.tensor_split([len(features)], -1)
    logits = kernels @ points[0].transpose(0, 1)
    if weights.shape[-1]:
        logits = sum(box_terms(weights, pairs.bboxes, x[:, None] + 0.5, y[:, None] + 0.5), logits)
    indices, numbers = split_codes(truth.codes[image, y, x])
    wanted = numbers == truth.things.numbers[pairs.rows, None]
    depth = None if truth.depth is None else truth.depth[image, y // MASK_STRIDE, x // MASK_STRIDE]
    void = indices == truth.classes.shape[1]
    return logits.masked_fill(void[:, None], -20), wanted.float(), depth
