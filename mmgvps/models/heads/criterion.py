"""The terms of equation 5, for all instances of a batch at once."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from mmengine.structures import InstanceData
from torch import Tensor

from mmgvps.models.heads import targets
from mmgvps.models.heads.levels import MASK_STRIDE, Level, box_terms
from mmgvps.structures.panoptic import INSTANCE_OFFSET

if TYPE_CHECKING:
    from mmgvps.models.heads.kernel_head import PanopticKernelHead
    from mmgvps.models.heads.stuff import StuffKernels


def thing_losses(
    head: "PanopticKernelHead", levels: Sequence[Level], features: Tensor, truth: targets.Targets
) -> dict[str, Tensor]:
    """Each thing counts once on every level that its size is assigned to."""
    sides = truth.things.bboxes[:, 2:] - truth.things.bboxes[:, :2]
    sizes = sides.prod(1).sqrt()
    position, pairs, boxes = [], [], []
    for level in levels:
        assigned = ((sizes >= level.sizes[0]) & (sizes <= level.sizes[1])).nonzero()[:, 0]
        things, cell = truth.things[assigned], sides.new_tensor(level.cell)
        # Panoptic FCN measures from the mask cells' corners, which stride 4 cannot afford.
        cells = ((things.centres + 0.5 * (level.regions is None)) * MASK_STRIDE / cell).long()
        radii = targets.gaussian_radius(sides[assigned] / cell).clamp(min=head.min_radius)
        heatmaps = targets.centre_heatmaps(things, cells, radii, level.centres.shape)
        position.append(head.loss_position(level.centres, heatmaps))
        pairs.append(_best_cells(level, things, head.positions))
        pairs[-1].rows = assigned
        if level.boxes is not None:
            size = level.centres.shape[-2:]
            drawn, exists = targets.cells_near(cells, radii, size, head.positions)
            predicted = level.boxes_at(things.images, drawn)
            wanted = things.bboxes[:, None].expand_as(predicted)
            boxes.append(torch.stack([predicted, wanted], 2)[exists])

    paired = InstanceData.cat(pairs)
    paired.kernels = head.kernel_branch.embed_thing(paired.vectors)
    mask_loss = _loss_at_points if head.mask_points else _loss_on_map
    masks = []
    for image, image_features in enumerate(features):
        own = paired[paired.images == image]
        masks.append((mask_loss(head, own, image_features, truth, image) * own.weights).sum())
    losses = {
        "loss_centre": torch.stack(position).sum() / max(len(paired), 1),
        "loss_thing": torch.stack(masks).sum() / max(len(paired), 1),
    }
    if boxes:
        predicted, wanted = torch.cat(boxes).unbind(1)
        # Given no boxes, mmdet's losses would leave the branch without a gradient.
        losses["loss_box"] = head.loss_box(predicted, wanted) if len(wanted) else predicted.sum()
    if head.loss_identity is not None:
        losses["loss_identity"] = head.loss_identity(
            head.kernel_branch.embed_identity(paired.vectors[:, 0]),
            truth.things.videos[paired.rows],
            truth.things.segments[paired.rows],
        )
    return losses


def _best_cells(level: Level, things: InstanceData, count: int) -> InstanceData:
    """What the level holds at each thing's most confident cells, weighted by that confidence."""
    inside = targets.resize(things.masks, level.centres.shape[-2:]) > 0.1
    scores = (level.centres.sigmoid()[things.images, things.labels] * inside).flatten(1)
    scores, cells = scores.topk(min(count, scores.shape[1]))
    surplus = (0, count - cells.shape[1])
    scores, cells = F.pad(scores, surplus), F.pad(cells, surplus)
    best = InstanceData(
        images=things.images,
        vectors=level.kernels_at(things.images, cells),
        weights=scores / scores.sum(1, keepdim=True).clamp(min=1e-8),
    )
    if level.boxes is not None:
        best.bboxes = level.boxes_at(things.images, cells).detach()
    return best


def _loss_on_map(
    head: "PanopticKernelHead",
    pairs: InstanceData,
    features: Tensor,
    truth: targets.Targets,
    image: int,
) -> Tensor:
    """The mask loss [N, K] on the whole of one image's `features` [C, h, w]."""
    depth = None if truth.depth is None else truth.depth[image].flatten()
    wanted = truth.things.masks[pairs.rows].flatten(1)
    return head.loss_mask(pairs.kernels @ features.flatten(1), wanted, depth)


def _loss_at_points(
    head: "PanopticKernelHead",
    pairs: InstanceData,
    features: Tensor,
    truth: targets.Targets,
    image: int,
) -> Tensor:
    """The mask loss [N, K] at full resolution, on labelled pixels in and around each box."""
    height, width = size = truth.codes.shape[1:]
    x, y = targets.pixels_around(truth.things.bboxes[pairs.rows], head.mask_points, size)
    grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], 2)
    points = F.grid_sample(features[None], grid[None], padding_mode="border", align_corners=False)
    channels = len(features)
    logits = pairs.kernels[..., :channels] @ points[0].transpose(0, 1)
    if head.kernel_branch.box_terms:
        weights = pairs.kernels[..., channels:]
        logits = sum(box_terms(weights, pairs.bboxes, x[:, None] + 0.5, y[:, None] + 0.5), logits)
    codes = truth.codes[image, y, x]
    wanted = codes // INSTANCE_OFFSET == truth.things.numbers[pairs.rows, None]
    depth = None if truth.depth is None else truth.depth[image, y // MASK_STRIDE, x // MASK_STRIDE]
    void = codes == truth.classes.shape[1]
    return head.loss_mask(logits.masked_fill(void[:, None], -20), wanted.float(), depth)


def stuff_losses(
    head: "StuffKernels", levels: Sequence[Level], features: Tensor, classes: Tensor
) -> dict[str, Tensor]:
    """`classes` is the soft one-hot truth [B, classes, h, w] on the grid of `features`."""
    position, kernels, found = [], [], []
    for level in levels:
        if level.regions is not None:
            regions = targets.class_regions(classes, level.regions.shape[-2:])
            position.append(head.loss_position(level.regions, regions) / regions[:, 0].numel())
            kernels.append(head.pool(level, regions > 0))
            found.append((regions > 0).flatten(2).any(2))
    present, wanted, features = torch.stack(found, 2), classes.flatten(2), features.flatten(2)
    masks = []
    for image, (image_kernels, cells) in enumerate(
        zip(torch.stack(kernels, 2), features, strict=True)
    ):
        own = present[image].any(1)
        each = head.loss_mask(image_kernels[own] @ cells, wanted[image, own])
        masks.append((each * present[image, own]).sum())
    losses = {
        "loss_region": torch.stack(position).sum(),
        "loss_stuff": torch.stack(masks).sum() / present.sum().clamp(min=1),
    }
    if head.loss_pixel is not None:
        losses["loss_pixel"] = head.loss_pixel(head.predict_kernels(levels)[0] @ features, wanted)
    return losses
