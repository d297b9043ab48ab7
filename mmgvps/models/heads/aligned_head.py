"""The head of `street`. As in the paper, a thing is a box and a kernel on shared mask features."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mmgvps.errors import InputError
from mmgvps.io.classes import Classes, load_classes
from mmgvps.models.heads import decoding
from mmgvps.models.heads.alignment import Matches, align
from mmgvps.models.heads.base import Head, Past
from mmgvps.models.heads.criterion import mask_loss, masks_at_points, masks_on_map
from mmgvps.models.heads.levels import ELLIPSE
from mmgvps.models.heads.persistence import Persistence
from mmgvps.models.heads.settings import Settings
from mmgvps.models.heads.targets import Targets, make_targets
from mmgvps.models.layers.building import MASK_STRIDE, Config, build
from mmgvps.models.layers.towers import ConvUnit, Norm, Tower, output_conv, projection
from mmgvps.registry import MODELS
from mmgvps.structures.frame import Frame
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.segmentation import Segmentation


class Outputs(NamedTuple):
    """For the P cells of all levels from P3, and for the h x w cells of P2."""

    logits: Tensor  # [B, P, thing classes]
    shapes: Tensor  # [B, P, C], from which boxes and kernels are read
    looks: Tensor  # [B, P, C], from which association embeddings are read
    cells: Tensor  # [P, 3]: x and y of the centre, and the side, in pixels
    class_scores: Tensor  # [B, classes + 1, h, w]; the last is what is known to have no class
    features: Tensor  # [B, kernel_channels, h, w]


@MODELS.register_module()
class AlignedKernelHead(Head):
    """Learns each thing at the cells that find it best, and the semantic map with one classifier.

    Args:
        in_channels: Of P2, and of each of the `levels` above it.
        channels: Of the towers on those levels.
        pixel_channels: Of the convolutions that lead to the semantic map and the mask features.
        positions: The cells per thing that learn its class and box.
        mask_positions: Those of them that learn its mask, on `mask_points` squared pixels.
        void_weight: Of a false detection on void, which may hide unlabelled things.
        calibration: Slope and shift that make a thing's logit that of its chance of being right.
        persistence: Fields of `Persistence`, or None for each frame by itself.
        test_cfg: Fields of `Settings`. Without `use_boxes`, masks are also learnt on the whole map.
    """

    def __init__(
        self,
        classes: Classes,
        in_channels: tuple[int, int],
        norm: Norm,
        loss_box: Config,
        loss_mask: Config,
        loss_pixel: Config,
        loss_identity: Config,
        levels: int = 3,
        channels: int = 64,
        depth: int = 2,
        pixel_channels: int = 48,
        kernel_channels: int = 24,
        identity_channels: int = 32,
        positions: int = 10,
        mask_positions: int = 3,
        mask_points: int = 20,
        class_weight: float = 1.0,
        void_weight: float = 0.3,
        calibration: tuple[float, float] = (1.0, 0.0),
        persistence: Config | None = None,
        test_cfg: Config | None = None,
        init_cfg: Config | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.label_space, self.levels = load_classes(classes), levels
        self.positions, self.mask_positions = positions, mask_positions
        self.mask_points, self.settings = mask_points, Settings(**(test_cfg or {}))
        self.class_weight, self.void_weight = class_weight, void_weight
        self.calibration = calibration
        self.persistence = None if persistence is None else Persistence(**persistence)
        if self.persistence and not self.settings.use_boxes:
            raise InputError("persistence follows boxes; without use_boxes, set it to None")
        fine, coarse = in_channels
        self.class_tower = Tower(coarse, channels, depth, norm, levels)
        self.shape_tower = Tower(coarse, channels, depth, norm, levels)
        # A model without things keeps one output, which only ever learns 0.
        self.things = nn.Linear(channels, max(self.label_space.num_things, 1))
        self.boxes = nn.Linear(channels, 4)
        self.kernels = nn.Linear(channels, kernel_channels + len(ELLIPSE))
        for layer, bias in (
            (self.things, [math.log(0.002)] * self.things.out_features),
            (self.boxes, [math.log(2)] * 4),
            (self.kernels, [0.0] * kernel_channels + [*ELLIPSE]),
        ):
            nn.init.normal_(layer.weight, std=0.01)
            layer.bias.data = torch.tensor(bias)
        self.identity = nn.Sequential(
            nn.Linear(channels, channels), nn.ReLU(), nn.Linear(channels, identity_channels)
        )
        self.context = projection(coarse, pixel_channels, norm, size=3)
        self.detail = projection(fine, pixel_channels, norm)
        self.merge = ConvUnit(pixel_channels, pixel_channels, norm)
        self.semantic = output_conv(pixel_channels, len(self.label_space) + 1, 1)
        self.mask_features = nn.Conv2d(pixel_channels, kernel_channels, 1)
        self.loss_box, self.loss_mask = build(loss_box), build(loss_mask)
        self.loss_pixel = build(loss_pixel)
        self.loss_identity = build(loss_identity, channels=identity_channels)

    def find_down_to(self, score: float) -> None:
        self.settings = self.settings.down_to(score)

    def class_rows(self, space: LabelSpace) -> dict[str, list[str]]:
        names = [category.name.casefold() for category in space.categories]
        rows = {"things": names[: space.num_things] or [""], "semantic": [*names, ""]}
        return {f"{part}.{field}": rows[part] for part in rows for field in ("weight", "bias")}

    def forward(self, pyramid: Sequence[Tensor]) -> Outputs:
        if len(pyramid) != self.levels + 1:
            raise InputError(f"the pyramid has {len(pyramid)} levels, not P2 and {self.levels}")
        looks, shapes = (
            torch.cat(
                [tower(x, i).flatten(2).transpose(1, 2) for i, x in enumerate(pyramid[1:])], 1
            )
            for tower in (self.class_tower, self.shape_tower)
        )
        cells = torch.cat([_cells(x, MASK_STRIDE << i) for i, x in enumerate(pyramid) if i])
        context = F.interpolate(self.context(pyramid[1]), scale_factor=2, mode="bilinear")
        pixels = self.merge((context + self.detail(pyramid[0])).relu())
        maps = (self.semantic(pixels).float(), self.mask_features(pixels).float())
        return Outputs(self.things(looks).float(), shapes, looks, cells, *maps)

    def _boxes(self, shapes: Tensor, cells: Tensor) -> Tensor:
        """From the logarithms of the distances to the left, top, right and bottom, in cells."""
        distances = self.boxes(shapes).clamp(max=6).exp() * cells[..., 2:]
        # A small thing's cells may lie just outside it, so each side starts half a cell inward.
        before, after = (distances - cells[..., 2:] / 2).tensor_split(2, -1)
        return torch.cat([cells[..., :2] - before, cells[..., :2] + after], -1)

    def loss(
        self, pyramid: Sequence[Tensor], samples: Sequence[DetDataSample]
    ) -> dict[str, Tensor]:
        out = self(pyramid)
        with torch.autocast(out.features.device.type, enabled=False):
            truth = make_targets(samples, out.features, len(self.label_space))
            things, shapes = truth.things, out.shapes.float()
            boxes = self._boxes(shapes, out.cells)
            matches = align(out.logits, boxes, out.cells[:, :2], things, self.positions)
            at, total = (things.images[:, None], matches.cells), matches.quality.sum().clamp(min=1)
            found = boxes[at].flatten(0, 1)
            wanted = things.bboxes.repeat_interleave(matches.cells.shape[1], 0)
            box = self.loss_box(found, wanted, reduction_override="none") if len(found) else found
            looks = self.identity(out.looks[things.images, matches.cells[:, 0]].float())
            classes = torch.cat([truth.classes, truth.blank[:, None]], 1)
            return {
                "loss_class": self._class_loss(out, truth, matches) / total,
                "loss_box": (box.flatten() * matches.quality.flatten()).sum() / total,
                "loss_mask": self._mask_loss(shapes[at], boxes[at], out.features, truth, matches),
                "loss_pixel": self.loss_pixel(out.class_scores.flatten(2), classes.flatten(2)),
                "loss_identity": self.loss_identity(looks, things.videos, things.segments),
            }

    def _class_loss(self, out: Outputs, truth: Targets, matches: Matches) -> Tensor:
        things, wanted = truth.things, torch.zeros_like(out.logits)
        at = (things.images[:, None], matches.cells, things.labels[:, None])
        wanted.index_put_(at, matches.quality, accumulate=True)
        x, y = (out.cells[:, :2] / MASK_STRIDE).long().T
        classes = truth.classes[:, :, y, x]
        void = 1 - classes.sum(1) - truth.blank[:, y, x]
        instances = torch.zeros_like(void).index_add_(0, things.images, things.masks[:, y, x])
        crowd = classes[:, : self.label_space.num_things].sum(1) - instances
        weights = torch.where(wanted.any(2), 1, 1 - crowd - (1 - self.void_weight) * void)
        return self.class_weight * F.binary_cross_entropy_with_logits(
            out.logits, wanted.clamp(max=1), weights[..., None], reduction="sum"
        )

    def _mask_loss(
        self, shapes: Tensor, boxes: Tensor, features: Tensor, truth: Targets, matches: Matches
    ) -> Tensor:
        best, images = slice(self.mask_positions), truth.things.images
        quality = matches.quality[:, best]
        pairs = InstanceData(
            rows=torch.arange(len(images), device=images.device),
            kernels=self.kernels(shapes[:, best]),
            bboxes=boxes[:, best].detach(),
            weights=quality / quality.sum(1, keepdim=True).clamp(min=1e-8),
        )
        if self.settings.use_boxes:
            masks = masks_at_points(pairs, features, truth, self.mask_points)
        else:
            masks = masks_on_map(pairs, truth.images, features, truth)
        return mask_loss(self.loss_mask, masks, len(pairs))

    def propose(self, pyramid: Sequence[Tensor]) -> dict[str, Tensor]:
        """As `PanopticKernelHead`'s, with `embeddings` and one more row of `class_scores`."""
        out = self(pyramid)
        with torch.autocast(out.features.device.type, enabled=False):
            logits, labels = out.logits[0].max(1)
            logits = logits * self.calibration[0] + self.calibration[1]
            count = self.settings.max_things * self.positions // 2
            scores, cells = F.pad(logits.sigmoid(), (0, count)).topk(count)  # a map may be smaller
            cells = cells * (scores > 0)
            shapes = out.shapes[0, cells].float()
            boxes = {"bboxes": self._boxes(shapes, out.cells[cells])}
            return (boxes if self.settings.use_boxes else {}) | {
                "features": out.features[0],
                "class_scores": out.class_scores[0],
                "scores": scores * bool(self.label_space.num_things),
                "labels": labels[cells],
                "kernels": self.kernels(shapes),
                "embeddings": self.identity(out.looks[0, cells].float()),
            }

    def recall(self, proposals: dict[str, Tensor], frame: Frame, past: Past) -> dict[str, Tensor]:
        steady = self.persistence
        return steady(proposals, frame, past, self.settings) if steady else proposals

    def decode(self, proposals: dict[str, Tensor], shape: tuple[int, int]) -> Segmentation:
        with torch.autocast(proposals["features"].device.type, enabled=False):
            things = self.label_space.num_things
            return decoding.segment(proposals, shape, things, self.settings, blank=True)


def _cells(level: Tensor, side: int) -> Tensor:
    y, x = (torch.arange(n, device=level.device) + 0.5 for n in level.shape[-2:])
    y, x = torch.meshgrid(y, x, indexing="ij")
    return side * torch.stack([x, y, torch.ones_like(x)], 2).flatten(0, 1)
