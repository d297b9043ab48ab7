"""Training targets, for all instances of a batch at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from torch import Tensor

from mmgvps.models.layers.building import MASK_STRIDE, pad_stack, upload
from mmgvps.structures.panoptic import split_codes


@dataclass
class Targets:
    """Labels on the grid of the mask features, h x w.

    `things` has, ordered by image: `images` [N], `labels` [N], `bboxes` [N, 4] in pixels, soft
    `masks` [N, h, w], `centres` [N, 2], the masks' centres of mass as (x, y), and `numbers` [N].
    """

    things: InstanceData
    classes: Tensor  # [B, classes, h, w], soft one-hot; void is 0 in every channel
    blank: Tensor  # [B, h, w], the share of the void that is known to have no class
    depth: Tensor | None  # [B, h, w], metres
    codes: Tensor  # [B, 4 h, 4 w], in mmdet's coding
    # On the host, so that choosing among the things does not wait for a GPU:
    images: Tensor  # [N]
    sizes: Tensor  # [N], the root of each box's area


def make_targets(samples: Sequence[DetDataSample], features: Tensor, num_classes: int) -> Targets:
    """Shrink the samples' labels to the grid and device of `features` [B, C, h, w]."""
    batch, _, height, width = features.shape
    device, size = features.device, (height * MASK_STRIDE, width * MASK_STRIDE)
    maps = [upload(sample.gt_panoptic_seg.sem_seg[0], device) for sample in samples]
    codes = pad_stack(maps, size, num_classes)
    # Shrinking bilinearly by 4 averages the middle 2x2 pixels of each 4x4 block.
    taps = torch.stack([codes[:, y::4, x::4] for y in (1, 2) for x in (1, 2)], 1).long()
    indices, numbers = split_codes(taps)
    quarter = torch.full(taps.shape, 0.25, device=device)
    classes = quarter.new_zeros(batch, num_classes + 2, height, width)
    classes.scatter_add_(1, indices, quarter)

    things = InstanceData.cat([sample.gt_instances for sample in samples])
    things = InstanceData(**{key: upload(value, device) for key, value in things.items()})
    counts = upload(torch.tensor([len(s.gt_instances) for s in samples], device="cpu"), device)
    things.images = torch.repeat_interleave(counts, output_size=len(things))
    first = counts.cumsum(0) - counts
    things.numbers = torch.arange(len(things), device=device) + 1 - first[things.images]
    rows = torch.where(numbers > 0, numbers + first.view(-1, 1, 1, 1), 0)
    masks = quarter.new_zeros(len(things) + 1, height, width)
    things.masks = masks.scatter_add_(0, rows.flatten(0, 1), quarter.flatten(0, 1))[1:]

    covered = (things.masks > 0).float()
    area = covered.sum((1, 2))
    x = (covered.sum(1) * torch.arange(width, device=device)).sum(1)
    y = (covered.sum(2) * torch.arange(height, device=device)).sum(1)
    things.centres = torch.stack([x, y], 1) / area[:, None]

    depth = None
    if all("frame" in sample and sample.frame.depth is not None for sample in samples):
        maps = [torch.from_numpy(s.frame.depth[::MASK_STRIDE, ::MASK_STRIDE]) for s in samples]
        depth = upload(pad_stack(maps, (height, width), 0), device)
    sizes = (things.bboxes[:, 2:] - things.bboxes[:, :2]).prod(1).sqrt()
    area, images, sizes = torch.stack([area, things.images, sizes]).cpu()
    shown = area.nonzero()[:, 0]
    labels = (classes[:, :num_classes], classes[:, -1], depth, codes)
    return Targets(things[upload(shown, device)], *labels, images[shown].long(), sizes[shown])


def resize(maps: Tensor, size: Sequence[int]) -> Tensor:
    """Resize [N, h, w] bilinearly; N may be 0."""
    return F.interpolate(maps[:, None], tuple(size), mode="bilinear")[:, 0]


def gaussian_radius(sides: Tensor, overlap: float = 0.7) -> Tensor:
    """Panoptic FCN's radius, in whole cells, for boxes whose sides in cells are [N, 2]."""
    half = overlap * sides.sum(1)
    return ((half**2 + 4 * overlap * (1 - overlap) * sides.prod(1)).sqrt() - half).floor()


def centre_heatmaps(
    things: InstanceData, cells: Tensor, radii: Tensor, shape: Sequence[int]
) -> Tensor:
    """[B, things, h, w] with a Gaussian at each of `cells` [N, 2], combined by maximum."""
    batch, channels, height, width = shape
    sigma = (2 * radii[:, None] + 1) / 3

    def profile(length: int, centres: Tensor) -> Tensor:
        offsets = torch.arange(length, device=cells.device) - centres[:, None]
        return torch.exp(-(offsets**2) / (2 * sigma**2)) * (offsets.abs() <= radii[:, None])

    blobs = profile(height, cells[:, 1])[:, :, None] * profile(width, cells[:, 0])[:, None]
    planes = (things.images * channels + things.labels).view(-1, 1, 1).expand_as(blobs)
    heatmaps = blobs.new_zeros(batch * channels, height, width)
    return heatmaps.scatter_reduce_(0, planes, blobs, "amax").view(*shape)


def cells_near(
    cells: Tensor, radii: Tensor, size: Sequence[int], count: int
) -> tuple[Tensor, Tensor]:
    """Draw `count` distinct cells within max(radius, 1) of each centre.

    Returns their flat indices [N, count], and which of them exist: a corner may have too few.
    """
    y, x = (torch.arange(n, device=cells.device) for n in size)
    reach = radii.clamp(min=1).view(-1, 1, 1)
    near = ((y[:, None] - cells[:, 1, None, None]).abs() <= reach) & (
        (x - cells[:, 0, None, None]).abs() <= reach
    )
    lots = ((1 + torch.rand(near.shape, device=cells.device)) * near).flatten(1)
    drawn, indices = lots.topk(min(count, lots.shape[1]))
    return indices, drawn > 0


def pixels_around(boxes: Tensor, side: int, size: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Columns and rows [N, side * side] of random pixels, spread over each box and a rim."""
    rim = 0.3 * (boxes[:, 2:] - boxes[:, :2]) + MASK_STRIDE
    low = (boxes[:, :2] - rim).clamp(min=0)
    ends = zip((boxes[:, 2:] + rim).T, size[::-1], strict=True)
    high = torch.stack([end.clamp(max=side - 0.01) for end, side in ends], 1)
    steps = torch.arange(side, device=boxes.device)
    lots = torch.rand(len(boxes), side * side, 2, device=boxes.device)
    shares = (torch.cartesian_prod(steps, steps) + lots) / side
    x, y = torch.lerp(low[:, None], high[:, None], shares).long().unbind(2)
    return x, y


def class_regions(classes: Tensor, size: Sequence[int]) -> Tensor:
    """The position target of each class on a level: soft, with values under 0.5 set to 0."""
    regions = F.interpolate(classes, tuple(size), mode="bilinear")
    return regions * (regions >= 0.5)
