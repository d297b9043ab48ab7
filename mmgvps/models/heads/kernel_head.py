"""Panoptic FCN's kernel generator and feature encoder, with the paper's box branch."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.structures import DetDataSample
from torch import Tensor

from mmgvps.errors import InputError
from mmgvps.io.classes import Classes, load_classes
from mmgvps.models.heads import criterion, decoding, targets
from mmgvps.models.heads.candidates import find_peaks
from mmgvps.models.heads.layers import Norm, build
from mmgvps.models.heads.levels import MASK_STRIDE, Level
from mmgvps.models.heads.settings import Settings
from mmgvps.models.heads.stuff import Config, StuffKernels
from mmgvps.registry import MODELS
from mmgvps.structures.label_space import LabelSpace


@MODELS.register_module()
class PanopticKernelHead(StuffKernels):
    """Predicts a kernel for each thing and each class, and the features that they turn into masks.

    It takes the pyramid from P2 upward. P2..P5 feed the encoder and P3 upward the other branches.

    Args:
        size_ranges: For each level from P3, the sizes (root of box area, in pixels) that it finds.
        box_branch: None gives Panoptic FCN: whole-image masks, and kernel fusion in place of NMS.
        fine_branch: An optional level at stride 4.
        loss_identity: Trains the kernel branch's association embedding.
        positions: The cells per instance and level at which masks and boxes are trained.
        mask_points: If set, a mask is trained at full resolution on this many pixels squared
            around its box, and not on the whole map at stride 4.
        min_radius: Of a centre's Gaussian, in cells. Raising it raises small things' scores.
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
        fine_branch: Config | None = None,
        loss_identity: Config | None = None,
        positions: int = 7,
        mask_points: int = 0,
        min_radius: int = 0,
        test_cfg: Config | None = None,
        **stuff: Any,
    ) -> None:
        space, levels = load_classes(classes), len(size_ranges)
        super().__init__(space.num_things, len(space), levels, in_channels, norm=norm, **stuff)
        if not box_branch and (fine_branch or mask_points):
            raise InputError("fine_branch and mask_points need the box branch")
        if self.kernel_branch.box_terms and not mask_points:
            raise InputError("box_terms needs mask_points")
        self.label_space, self.size_ranges = space, size_ranges
        self.positions, self.mask_points, self.min_radius = positions, mask_points, min_radius
        self.settings = Settings(**(test_cfg or {}))
        self.box_branch = self.fine_branch = self.loss_identity = None
        if box_branch:
            self.box_branch = build(box_branch, in_channels=in_channels, norm=norm, levels=levels)
        if fine_branch and space.num_things:
            self.fine_branch = build(
                fine_branch,
                in_channels=self.encoder.channels,
                norm=norm,
                num_things=space.num_things,
                vector_channels=self.kernel_branch.channels,
            )
        if loss_identity:
            channels = self.kernel_branch.embed_identity[-1].out_features
            self.loss_identity = build(loss_identity, channels=channels)
        self.loss_box = build(loss_box)

    def class_rows(self, space: LabelSpace) -> dict[str, list[str]]:
        """For each weight that has a row per class, what its rows would stand for with `space`."""
        names = [category.name.casefold() for category in space.categories]
        centres = [f"centre of {name}" for name in names[: space.num_things]]
        layers = {"position_branch.out": centres + names, "fine_branch.centres": centres}
        rows = {f"{k}.{field}": v for k, v in layers.items() for field in ("weight", "bias")}
        rows["class_kernels"] = names
        return {key: rows[key] for key in self.state_dict() if key in rows}

    def forward(self, pyramid: Sequence[Tensor]) -> tuple[list[Level], Tensor]:
        """The levels' outputs, and the mask features [B, kernel_channels, H / 4, W / 4]."""
        if len(pyramid) != len(self.size_ranges) + 1:
            raise InputError(
                f"the pyramid has {len(pyramid)} levels, but P2 and {len(self.size_ranges)} size "
                f"ranges need {len(self.size_ranges) + 1}"
            )
        height, width = (n * MASK_STRIDE for n in pyramid[0].shape[-2:])
        levels = []
        for i, (features, sizes) in enumerate(zip(pyramid[1:], self.size_ranges, strict=True)):
            centres, regions = self.position_branch(features, i)
            boxes = None if self.box_branch is None else self.box_branch(features, i)
            cell = (width / features.shape[-1], height / features.shape[-2])
            kernels = self.kernel_branch(features, i)
            levels.append(Level(centres, regions, kernels, boxes, cell, sizes))
        merged, features = self.encoder(pyramid[:4])
        if self.fine_branch is not None:
            centres, kernels, boxes = self.fine_branch(merged)
            cell, sizes = (MASK_STRIDE, MASK_STRIDE), (0, self.fine_branch.largest)
            levels.append(Level(centres, None, kernels, boxes, cell, sizes))
        return levels, features.float()

    def loss(
        self, pyramid: Sequence[Tensor], samples: Sequence[DetDataSample]
    ) -> dict[str, Tensor]:
        levels, features = self(pyramid)
        with torch.autocast(features.device.type, enabled=False):
            truth = targets.make_targets(samples, features, len(self.label_space))
            things = criterion.thing_losses(self, levels, features, truth)
            return things | criterion.stuff_losses(self, levels, features, truth.classes)

    def propose(self, pyramid: Sequence[Tensor]) -> dict[str, Tensor]:
        """All that decoding needs of one image, in shapes that do not depend on its content.

        They are `features` [C, h, w], `class_scores` [classes, h, w], and for a fixed number of
        candidates `scores`, `labels`, `kernels` and, as far as the head has them, `bboxes` and
        `embeddings`.
        """
        levels, features = self(pyramid)
        with torch.autocast(features.device.type, enabled=False):
            found = [self._candidates(level, i) for i, level in enumerate(levels)]
            things = {key: torch.cat([each[key] for each in found]) for key in found[0]}
            vectors = things.pop("vectors")
            things["kernels"] = self.kernel_branch.embed_thing(vectors)
            if self.kernel_branch.embed_identity is not None:
                things["embeddings"] = self.kernel_branch.embed_identity(vectors)
            scores = self.class_scores(levels, features)
            return {"features": features[0], "class_scores": scores[0], **things}

    def _candidates(self, level: Level, index: int) -> dict[str, Tensor]:
        window = 3 if index < 3 or level.regions is None else 5
        scores, labels, cells = find_peaks(level.centres[0], window, self.settings)
        at = (cells.new_zeros(1), cells[None])
        found = {"scores": scores, "labels": labels, "vectors": level.kernels_at(*at)[0]}
        if level.boxes is not None and self.settings.use_boxes:
            found["bboxes"] = level.boxes_at(*at)[0]
        return found

    def decode(self, proposals: dict[str, Tensor], shape: tuple[int, int]) -> decoding.Segmentation:
        """Segment the image, whose unpadded size is `shape`."""
        with torch.autocast(proposals["features"].device.type, enabled=False):
            return decoding.segment(proposals, shape, self.label_space.num_things, self.settings)
