"""The part of the kernel head that segments classes rather than objects."""

from collections.abc import Sequence
from typing import Literal

import torch
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmgvps.errors import InputError
from mmgvps.models.heads.levels import StuffLevel
from mmgvps.models.heads.targets import class_regions
from mmgvps.models.layers.building import Config, build, upload
from mmgvps.models.layers.towers import Norm


def won_regions(logits: Tensor, threshold: float) -> Tensor:
    """Boolean [B, S, h, w]: the cells each class wins, if their mean probability is enough."""
    best, winner = logits.detach().max(1, keepdim=True)
    won = winner == torch.arange(logits.shape[1], device=logits.device).view(-1, 1, 1)
    confident = (best.sigmoid() * won).sum((2, 3), True) > threshold * won.sum((2, 3), True)
    return won & confident


class StuffKernels(BaseModule):
    """Finds each class's region on every level, and pools a kernel from it.

    Args:
        levels: The number of pyramid levels from P3 upward.
        loss_pixel: An optional loss on the semantic map as inference computes it. With it, each
            class also has a learnt kernel, so no class is lost for winning no cell.
        stuff_pooling: What a class's summed kernels are divided by: the cells of the whole `map`,
            as in Panoptic FCN, or of its `region`, which does not depend on the image's size.
        stuff_thr: The mean probability that a class needs in its region.
    """

    def __init__(
        self,
        num_things: int,
        num_classes: int,
        levels: int,
        in_channels: int,
        kernel_channels: int,
        norm: Norm,
        position_branch: Config,
        kernel_branch: Config,
        encoder: Config,
        loss_position: Config,
        loss_mask: Config,
        loss_pixel: Config | None = None,
        stuff_pooling: Literal["map", "region"] = "map",
        stuff_thr: float = 0.1,
        init_cfg: Config | None = None,
    ) -> None:
        super().__init__(init_cfg)
        if stuff_pooling not in ("map", "region"):
            raise InputError(f"stuff_pooling is 'map' or 'region', not {stuff_pooling!r}")
        self.stuff_pooling, self.stuff_thr = stuff_pooling, stuff_thr
        shared = {"in_channels": in_channels, "norm": norm}
        self.position_branch = build(
            position_branch, **shared, levels=levels, num_things=num_things, num_classes=num_classes
        )
        self.kernel_branch = build(
            kernel_branch, **shared, levels=levels, kernel_channels=kernel_channels
        )
        self.encoder = build(encoder, **shared, kernel_channels=kernel_channels)
        self.class_kernels = (
            nn.Parameter(torch.zeros(num_classes, kernel_channels)) if loss_pixel else None
        )
        self.loss_position, self.loss_mask = build(loss_position), build(loss_mask)
        self.loss_pixel = build(loss_pixel) if loss_pixel else None

    def pool(self, level: StuffLevel, regions: Tensor) -> Tensor:
        """A kernel [B, classes, kernel_channels] from each boolean region [B, classes, h, w]."""
        regions = regions.flatten(2).float()
        summed = regions @ level.kernels.flatten(2).transpose(1, 2).float()
        cells = (
            regions.shape[2] if self.stuff_pooling == "map" else regions.sum(2, True).clamp(min=1)
        )
        kernels = self.kernel_branch.embed_stuff(summed / cells)
        return kernels if self.class_kernels is None else kernels + self.class_kernels

    def predict_kernels(self, levels: Sequence[StuffLevel]) -> tuple[Tensor, Tensor]:
        """Each class's kernel from its predicted regions, and whether it has one [B, classes]."""
        won = [(x, won_regions(x.regions, self.stuff_thr)) for x in levels]
        found = torch.stack([region.flatten(2).any(2) for _, region in won])[..., None]
        pooled = torch.stack([self.pool(*pair) for pair in won])
        kernels = (pooled * found).sum(0) / found.sum(0).clamp(min=1)
        exists = found.any(0)
        if self.class_kernels is not None:
            kernels, exists = torch.where(exists, kernels, self.class_kernels), exists | True
        return kernels, exists[..., 0]

    def class_scores(self, levels: Sequence[StuffLevel], features: Tensor) -> Tensor:
        """Channels-last [B, classes, h, w], whose arg-max is the semantic map."""
        kernels, exists = self.predict_kernels(levels)
        scores = features.flatten(2).transpose(1, 2) @ kernels.transpose(1, 2)
        if self.loss_pixel is None:
            scores = scores.sigmoid() * exists[:, None]
        return scores.transpose(1, 2).unflatten(2, features.shape[-2:])

    def stuff_losses(
        self, levels: Sequence[StuffLevel], features: Tensor, classes: Tensor
    ) -> dict[str, Tensor]:
        """`classes` is the soft one-hot truth [B, classes, h, w] on the grid of `features`."""
        position, kernels, found = [], [], []
        for level in levels:
            regions = class_regions(classes, level.regions.shape[-2:])
            position.append(self.loss_position(level.regions, regions) / regions[:, 0].numel())
            kernels.append(self.pool(level, regions > 0))
            found.append((regions > 0).flatten(2).any(2))
        present, wanted, features = torch.stack(found, 2), classes.flatten(2), features.flatten(2)
        masks, anywhere = [], present.any(2).cpu()
        for image, image_kernels in enumerate(torch.stack(kernels, 2)):
            own = upload(anywhere[image].nonzero()[:, 0], features.device)
            each = self.loss_mask(image_kernels[own] @ features[image], wanted[image, own])
            masks.append((each * present[image, own]).sum())
        losses = {
            "loss_region": torch.stack(position).sum(),
            "loss_stuff": torch.stack(masks).sum() / present.sum().clamp(min=1),
        }
        if self.loss_pixel is not None:
            logits = self.predict_kernels(levels)[0] @ features
            losses["loss_pixel"] = self.loss_pixel(logits, wanted)
        return losses
