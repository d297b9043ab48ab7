"""Panoptic FCN's kernel generator and feature encoder, with the paper's box branch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
import torch.nn.functional as F
from mmdet.structures import DetDataSample
from mmengine.model import BaseModule
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmgvps.errors import InputError
from mmgvps.io.classes import Classes, load_classes
from mmgvps.models.heads import decoding, targets
from mmgvps.models.heads.layers import Norm, build
from mmgvps.registry import MODELS

Config = Mapping[str, Any]


@dataclass
class Level:
    """The branches' outputs on one pyramid level, each [B, channels, h, w]."""

    centres: Tensor  # logits, a channel per thing class
    regions: Tensor  # logits, a channel per class, things included
    kernels: Tensor  # before the embedding
    boxes: Tensor | None  # in pixels
    cell: Tensor  # [2], width and height of a cell in pixels


@MODELS.register_module()
class PanopticKernelHead(BaseModule):
    """Predicts a kernel for each thing and each class, and the features that they turn into masks.

    It takes the pyramid from P2 upward. P2..P5 feed the encoder and P3 upward the other branches.

    Args:
        size_ranges: For each level from P3, the sizes (root of box area, in pixels) that it finds.
        box_branch: None gives Panoptic FCN: whole-image masks, and kernel fusion in place of NMS.
        loss_pixel: An optional loss on the semantic map as inference computes it. With it, each
            class also has a learnt kernel, so no class is lost for winning no cell.
        stuff_pooling: What a class's summed kernels are divided by: the cells of the whole `map`,
            as in Panoptic FCN, or of its `region`, which does not depend on the image's size.
        positions: The cells per instance and level at which masks and boxes are trained.
        test_cfg: Fields of `decoding.Settings`.
    """

    def __init__(
        self,
        classes: Classes,
        in_channels: int,
        kernel_channels: int,
        size_ranges: Sequence[tuple[float, float]],
        norm: Norm,
        position_branch: Config,
        kernel_branch: Config,
        box_branch: Config | None,
        encoder: Config,
        loss_position: Config,
        loss_mask: Config,
        loss_box: Config,
        loss_pixel: Config | None = None,
        stuff_pooling: Literal["map", "region"] = "map",
        positions: int = 7,
        test_cfg: Config | None = None,
    ) -> None:
        super().__init__()
        if stuff_pooling not in ("map", "region"):
            raise InputError(f"stuff_pooling is 'map' or 'region', not {stuff_pooling!r}")
        self.label_space = space = load_classes(classes)
        self.size_ranges, self.stuff_pooling, self.positions = size_ranges, stuff_pooling, positions
        self.settings = decoding.Settings(**(test_cfg or {}))

        shared = {"in_channels": in_channels, "norm": norm, "levels": len(size_ranges)}
        self.position_branch = build(
            position_branch, **shared, num_things=space.num_things, num_classes=len(space)
        )
        self.kernel_branch = build(kernel_branch, **shared, kernel_channels=kernel_channels)
        self.box_branch = build(box_branch, **shared) if box_branch else None
        self.encoder = build(
            encoder, in_channels=in_channels, norm=norm, kernel_channels=kernel_channels
        )
        self.class_kernels = (
            nn.Parameter(torch.zeros(len(space), kernel_channels)) if loss_pixel else None
        )
        self.loss_position, self.loss_mask = build(loss_position), build(loss_mask)
        self.loss_box = build(loss_box)
        self.loss_pixel = build(loss_pixel) if loss_pixel else None

    def forward(self, pyramid: Sequence[Tensor]) -> tuple[list[Level], Tensor]:
        """The levels' outputs, and the mask features [B, kernel_channels, H / 4, W / 4]."""
        if len(pyramid) != len(self.size_ranges) + 1:
            raise InputError(
                f"the pyramid has {len(pyramid)} levels, but P2 and {len(self.size_ranges)} size "
                f"ranges need {len(self.size_ranges) + 1}"
            )
        height, width = (n * targets.MASK_STRIDE for n in pyramid[0].shape[-2:])
        levels = []
        for i, features in enumerate(pyramid[1:]):
            sides = [width / features.shape[-1], height / features.shape[-2]]
            cell = torch.tensor(sides, device=features.device)
            boxes = None
            if self.box_branch is not None:
                boxes = self.box_branch(features, i) * cell.repeat(2).view(4, 1, 1)
            centres, regions = self.position_branch(features, i)
            levels.append(
                Level(centres, regions, self.kernel_branch(features, i).float(), boxes, cell)
            )
        return levels, self.encoder(pyramid[:4]).float()

    def loss(
        self, pyramid: Sequence[Tensor], samples: Sequence[DetDataSample]
    ) -> dict[str, Tensor]:
        """The terms of equation 5."""
        levels, features = self(pyramid)
        with torch.autocast(features.device.type, enabled=False):
            truth = targets.make_targets(samples, features, len(self.label_space))
            features = features.flatten(2)
            return self._thing_losses(levels, features, truth) | self._stuff_losses(
                levels, features, truth
            )

    def _thing_losses(
        self, levels: list[Level], features: Tensor, truth: targets.Targets
    ) -> dict[str, Tensor]:
        sides = truth.things.bboxes[:, 2:] - truth.things.bboxes[:, :2]
        sizes = sides.prod(1).sqrt()
        position, pairs, boxes = [], [], []
        for level, (smallest, largest) in zip(levels, self.size_ranges, strict=True):
            assigned = ((sizes >= smallest) & (sizes <= largest)).nonzero()[:, 0]
            things, size = truth.things[assigned], level.centres.shape[-2:]
            cells = (things.centres * targets.MASK_STRIDE / level.cell).long()
            radii = targets.gaussian_radius(sides[assigned] / level.cell)
            heatmaps = targets.centre_heatmaps(things, cells, radii, level.centres.shape)
            position.append(self.loss_position(level.centres, heatmaps))
            pairs.append(self._best_kernels(level, things))
            if level.boxes is not None:
                drawn, exists = targets.cells_near(cells, radii, size, self.positions)
                predicted = _at(level.boxes, things.images, drawn)
                boxes.append(
                    torch.stack([predicted, things.bboxes[:, None].expand_as(predicted)], 2)[exists]
                )

        paired = InstanceData.cat(pairs)
        masks = []
        for image, image_features in enumerate(features):
            own = paired[paired.images == image]
            depth = None if truth.depth is None else truth.depth[image].flatten()
            each = self.loss_mask(own.kernels @ image_features, own.masks.flatten(1), depth)
            masks.append((each * own.weights).sum())
        losses = {
            "loss_centre": torch.stack(position).sum() / max(len(paired), 1),
            "loss_thing": torch.stack(masks).sum() / max(len(paired), 1),
        }
        if boxes:
            predicted, wanted = torch.cat(boxes).unbind(1)
            # Given no boxes, mmdet's losses would leave the branch without a gradient.
            losses["loss_box"] = (
                self.loss_box(predicted, wanted) if len(wanted) else predicted.sum()
            )
        return losses

    def _best_kernels(self, level: Level, things: InstanceData) -> InstanceData:
        """Each thing's kernels at its most confident cells, weighted by that confidence."""
        inside = targets.resize(things.masks, level.centres.shape[-2:]) > 0.1
        scores = (level.centres[things.images, things.labels].sigmoid() * inside).flatten(1)
        scores, cells = scores.topk(min(self.positions, scores.shape[1]))
        surplus = (0, self.positions - cells.shape[1])
        scores, cells = F.pad(scores, surplus), F.pad(cells, surplus)
        return InstanceData(
            images=things.images,
            masks=things.masks,
            kernels=self.kernel_branch.embed_thing(_at(level.kernels, things.images, cells)),
            weights=scores / scores.sum(1, keepdim=True).clamp(min=1e-8),
        )

    def _stuff_losses(
        self, levels: list[Level], features: Tensor, truth: targets.Targets
    ) -> dict[str, Tensor]:
        position, kernels, found = [], [], []
        for level in levels:
            regions = targets.class_regions(truth.classes, level.regions.shape[-2:])
            position.append(self.loss_position(level.regions, regions) / regions[:, 0].numel())
            kernels.append(self._pool(level, regions > 0))
            found.append((regions > 0).flatten(2).any(2))
        present, wanted = torch.stack(found, 2), truth.classes.flatten(2)
        masks = []
        for image, image_kernels in enumerate(torch.stack(kernels, 2)):
            own = present[image].any(1)
            each = self.loss_mask(image_kernels[own] @ features[image], wanted[image, own])
            masks.append((each * present[image, own]).sum())
        losses = {
            "loss_region": torch.stack(position).sum(),
            "loss_stuff": torch.stack(masks).sum() / present.sum().clamp(min=1),
        }
        if self.loss_pixel is not None:
            losses["loss_pixel"] = self.loss_pixel(
                self._class_kernels(levels)[0] @ features, wanted
            )
        return losses

    def _pool(self, level: Level, regions: Tensor) -> Tensor:
        """A kernel [B, classes, kernel_channels] from each boolean region [B, classes, h, w]."""
        regions = regions.flatten(2).float()
        summed = regions @ level.kernels.flatten(2).transpose(1, 2)
        cells = (
            regions.shape[2] if self.stuff_pooling == "map" else regions.sum(2, True).clamp(min=1)
        )
        kernels = self.kernel_branch.embed_stuff(summed / cells)
        return kernels if self.class_kernels is None else kernels + self.class_kernels

    def _class_kernels(self, levels: list[Level]) -> tuple[Tensor, Tensor]:
        """Each class's kernel from its predicted regions, and whether it has one [B, classes]."""
        regions = [decoding.won_regions(level.regions, self.settings.stuff_thr) for level in levels]
        found = torch.stack([region.flatten(2).any(2) for region in regions])[..., None]
        pooled = torch.stack([self._pool(*pair) for pair in zip(levels, regions, strict=True)])
        kernels = (pooled * found).sum(0) / found.sum(0).clamp(min=1)
        exists = found.any(0)
        if self.class_kernels is not None:
            kernels, exists = torch.where(exists, kernels, self.class_kernels), exists | True
        return kernels, exists[..., 0]

    def predict(
        self, pyramid: Sequence[Tensor], samples: Sequence[DetDataSample]
    ) -> list[decoding.Segmentation]:
        """Segment each image at its unpadded size."""
        levels, features = self(pyramid)
        with torch.autocast(features.device.type, enabled=False):
            kernels, exists = self._class_kernels(levels)
            scores = (kernels @ features.flatten(2)).unflatten(2, features.shape[-2:])
            if self.loss_pixel is None:
                scores = scores.sigmoid() * exists[..., None, None]
            return [
                decoding.segment(
                    self._candidates(levels, image),
                    features[image],
                    scores[image],
                    sample.img_shape,
                    self.label_space.num_things,
                    self.settings,
                )
                for image, sample in enumerate(samples)
            ]

    def _candidates(self, levels: list[Level], image: int) -> InstanceData:
        found = []
        for i, level in enumerate(levels):
            window = 3 if i < 3 else 5
            peaks = decoding.find_peaks(level.centres[image], window, self.settings.max_things // 2)
            kernels = level.kernels[image].flatten(1).T[peaks.cells]
            peaks.kernels = self.kernel_branch.embed_thing(kernels)
            if level.boxes is not None:
                peaks.bboxes = level.boxes[image].flatten(1).T[peaks.cells]
            found.append(peaks)
        return InstanceData.cat(found)


def _at(maps: Tensor, images: Tensor, cells: Tensor) -> Tensor:
    """The vectors [N, K, C] of `maps` [B, C, h, w] in `images` [N] at flat `cells` [N, K]."""
    return maps.flatten(2).transpose(1, 2)[images[:, None], cells]
