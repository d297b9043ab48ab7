"""The paper's head: Panoptic FCN's kernel generator and feature encoder, with a box branch."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from torch import Tensor

from mmgvps.errors import InputError
from mmgvps.io.classes import Classes, load_classes
from mmgvps.models.heads import criterion, decoding
from mmgvps.models.heads.base import Head
from mmgvps.models.heads.candidates import find_peaks
from mmgvps.models.heads.levels import Level, Outputs, StuffLevel
from mmgvps.models.heads.settings import Settings
from mmgvps.models.heads.stuff import StuffKernels
from mmgvps.models.heads.targets import Targets, make_targets
from mmgvps.models.layers.building import MASK_STRIDE, Config, build
from mmgvps.models.layers.towers import Norm
from mmgvps.registry import MODELS
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.segmentation import Segmentation


@MODELS.register_module()
class PanopticKernelHead(StuffKernels, Head):
    """Predicts a kernel for each thing and each class, and the features that they turn into masks.

    P2..P5 feed the encoder, and P3 upward the other branches.

    Args:
        size_ranges: For each level from P3, the sizes (root of box area, in pixels) that it finds.
        box_branch: None gives Panoptic FCN: whole-image masks, and kernel fusion in place of NMS.
        positions: The cells per instance and level at which masks and boxes are trained.
        test_cfg: Fields of `Settings`.
        stuff: The other arguments of `StuffKernels`.
    """

    def __init__(
        self,
        classes: Classes,
        in_channels: int,
        size_ranges: Sequence[tuple[float, float]],
        norm: Norm,
        box_branch: Config | None,
        loss_box: Config,
        positions: int = 7,
        test_cfg: Config | None = None,
        **stuff: Any,
    ) -> None:
        space, levels = load_classes(classes), len(size_ranges)
        super().__init__(space.num_things, len(space), levels, in_channels, norm=norm, **stuff)
        self.label_space, self.size_ranges, self.positions = space, size_ranges, positions
        self.settings = Settings(**(test_cfg or {}))
        self.box_branch = None
        if box_branch:
            self.box_branch = build(box_branch, in_channels=in_channels, norm=norm, levels=levels)
        self.loss_box = build(loss_box)

    def find_down_to(self, score: float) -> None:
        self.settings = self.settings.down_to(score)

    def class_rows(self, space: LabelSpace) -> dict[str, list[str]]:
        names = [category.name.casefold() for category in space.categories]
        outputs = [f"centre of {name}" for name in names[: space.num_things]] + names
        rows = {f"position_branch.out.{field}": outputs for field in ("weight", "bias")}
        return rows | ({} if self.class_kernels is None else {"class_kernels": names})

    def forward(self, pyramid: Sequence[Tensor]) -> Outputs:
        if len(pyramid) != len(self.size_ranges) + 1:
            raise InputError(
                f"the pyramid has {len(pyramid)} levels, but P2 and {len(self.size_ranges)} size "
                f"ranges need {len(self.size_ranges) + 1}"
            )
        height, width = (n * MASK_STRIDE for n in pyramid[0].shape[-2:])
        things, stuff = [], []
        for i, (features, sizes) in enumerate(zip(pyramid[1:], self.size_ranges, strict=True)):
            centres, regions = self.position_branch(features, i)
            boxes = None if self.box_branch is None else self.box_branch(features, i)
            cell = (width / features.shape[-1], height / features.shape[-2])
            kernels = self.kernel_branch(features, i)
            things.append(Level(centres, kernels, boxes, cell, sizes, window=3 if i < 3 else 5))
            stuff.append(StuffLevel(regions, kernels))
        merged, features = self.encoder(pyramid[:4])
        return Outputs(things, stuff, merged, features.float())

    def loss(
        self, pyramid: Sequence[Tensor], samples: Sequence[DetDataSample]
    ) -> dict[str, Tensor]:
        """Equation 5."""
        levels, stuff, _, features = self(pyramid)
        with torch.autocast(features.device.type, enabled=False):
            truth = make_targets(samples, features, len(self.label_space))
            heatmaps, pairs, boxes = criterion.assign(levels, truth, self.positions)
            centres = map(self.loss_position, (level.centres for level in levels), heatmaps)
            losses = {"loss_centre": torch.stack(list(centres)).sum() / max(len(pairs), 1)}
            losses |= self.kernel_losses(pairs, features, truth)
            if boxes is not None:
                found, wanted = boxes.unbind(1)
                # Given no boxes, mmdet's losses would leave the branch without a gradient.
                losses["loss_box"] = self.loss_box(found, wanted) if len(wanted) else found.sum()
            return losses | self.stuff_losses(stuff, features, truth.classes)

    def kernel_losses(
        self, pairs: InstanceData, features: Tensor, truth: Targets
    ) -> dict[str, Tensor]:
        pairs.kernels = self.kernel_branch.embed_thing(pairs.vectors)
        masks = self.masks(pairs, features, truth)
        return {"loss_thing": criterion.mask_loss(self.loss_mask, masks, len(pairs))}

    def masks(
        self, pairs: InstanceData, features: Tensor, truth: Targets
    ) -> Iterator[criterion.MaskPairs]:
        return criterion.masks_on_map(pairs, pairs.owners, features, truth)

    def embed(self, vectors: Tensor) -> dict[str, Tensor]:
        return {"kernels": self.kernel_branch.embed_thing(vectors)}

    def propose(self, pyramid: Sequence[Tensor]) -> dict[str, Tensor]:
        """`features` [C, h, w], `class_scores` [classes, h, w], and for a fixed number of
        candidates `scores`, `labels`, `kernels` and any `bboxes`."""
        levels, stuff, _, features = self(pyramid)
        with torch.autocast(features.device.type, enabled=False):
            found = [self._candidates(level) for level in levels]
            things = {key: torch.cat([each[key] for each in found]) for key in found[0]}
            things |= self.embed(things.pop("vectors"))
            scores = self.class_scores(stuff, features)
            return {"features": features[0], "class_scores": scores[0], **things}

    def _candidates(self, level: Level) -> dict[str, Tensor]:
        scores, labels, cells = find_peaks(level.centres[0], level.window, self.settings)
        at = (cells.new_zeros(1), cells[None])
        found = {"scores": scores, "labels": labels, "vectors": level.kernels_at(*at)[0]}
        if level.boxes is not None and self.settings.use_boxes:
            found["bboxes"] = level.boxes_at(*at)[0]
        return found

    def decode(self, proposals: dict[str, Tensor], shape: tuple[int, int]) -> Segmentation:
        with torch.autocast(proposals["features"].device.type, enabled=False):
            return decoding.segment(proposals, shape, self.label_space.num_things, self.settings)
