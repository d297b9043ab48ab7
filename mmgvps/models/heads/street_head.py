"""The head of `street`: the paper's, with what helps a small network on few images."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from mmengine.structures import InstanceData
from torch import Tensor

from mmgvps.errors import InputError
from mmgvps.models.heads import criterion
from mmgvps.models.heads.kernel_head import PanopticKernelHead
from mmgvps.models.heads.levels import Level, Outputs
from mmgvps.models.heads.targets import Targets
from mmgvps.models.layers.building import MASK_STRIDE, Config, build
from mmgvps.registry import MODELS
from mmgvps.structures.label_space import LabelSpace


@MODELS.register_module()
class StreetHead(PanopticKernelHead):
    """It takes a `StreetKernelBranch`.

    Args:
        fine_branch: A level at stride 4.
        loss_identity: Trains the association embedding, which is proposed as `embeddings`.
        mask_points: If set, a mask is trained at full resolution on this many pixels squared
            around its box, and not on the whole map at stride 4.
        min_radius: Of a centre's Gaussian, in cells. Raising it raises small things' scores.
    """

    def __init__(
        self,
        fine_branch: Config | None = None,
        loss_identity: Config | None = None,
        mask_points: int = 0,
        min_radius: int = 0,
        **paper: Any,
    ) -> None:
        super().__init__(**paper)
        branch, things = self.kernel_branch, self.label_space.num_things
        if not hasattr(branch, "box_terms"):
            raise InputError("StreetHead needs a StreetKernelBranch")
        if self.box_branch is None and (fine_branch or mask_points):
            raise InputError("fine_branch and mask_points need the box branch")
        if branch.box_terms and not mask_points:
            raise InputError("box_terms needs mask_points")
        if loss_identity and not branch.identity_channels:
            raise InputError("loss_identity needs the kernel branch's identity_channels")
        self.mask_points, self.min_radius = mask_points, min_radius
        self.fine_branch = self.loss_identity = None
        if fine_branch and things:
            widths = {"in_channels": self.encoder.channels, "vector_channels": branch.channels}
            self.fine_branch = build(fine_branch, norm=paper["norm"], num_things=things, **widths)
        if loss_identity:
            self.loss_identity = build(loss_identity, channels=branch.identity_channels)

    def class_rows(self, space: LabelSpace) -> dict[str, list[str]]:
        rows = super().class_rows(space)
        centres = rows["position_branch.out.bias"][: space.num_things]
        fields = () if self.fine_branch is None else ("weight", "bias")
        return rows | {f"fine_branch.centres.{field}": centres for field in fields}

    def forward(self, pyramid: Sequence[Tensor]) -> Outputs:
        outputs = super().forward(pyramid)
        levels = list(outputs.things)
        if self.fine_branch is not None:
            centres, kernels, boxes = self.fine_branch(outputs.merged)
            cell, sizes = (MASK_STRIDE, MASK_STRIDE), (0, self.fine_branch.largest)
            levels.append(Level(centres, kernels, boxes, cell, sizes, shift=0.5))
        return outputs._replace(things=[replace(x, least_radius=self.min_radius) for x in levels])

    def kernel_losses(
        self, pairs: InstanceData, features: Tensor, truth: Targets
    ) -> dict[str, Tensor]:
        losses = super().kernel_losses(pairs, features, truth)
        if self.loss_identity is not None:
            things, looks = truth.things, self.kernel_branch.embed_identity(pairs.vectors[:, 0])
            owners = (things.videos[pairs.rows], things.segments[pairs.rows])
            losses["loss_identity"] = self.loss_identity(looks, *owners)
        return losses

    def masks(
        self, pairs: InstanceData, features: Tensor, truth: Targets
    ) -> Iterator[criterion.MaskPairs]:
        if not self.mask_points:
            return super().masks(pairs, features, truth)
        return criterion.masks_at_points(pairs, features, truth, self.mask_points)

    def embed(self, vectors: Tensor) -> dict[str, Tensor]:
        found = super().embed(vectors)
        if self.kernel_branch.identity_channels:
            found["embeddings"] = self.kernel_branch.embed_identity(vectors)
        return found
