"""The two-branch encoder of section 3."""

from collections.abc import Mapping
from typing import Any

from mmengine.model import BaseModule, Sequential
from torch import Tensor

from mmgvps.registry import MODELS


@MODELS.register_module()
class ColourDepthBackbone(BaseModule):
    """A colour branch and an optional depth branch, each with its FPN, averaged per level.

    Args:
        colour: Any backbone that takes three channels.
        depth: Any backbone that takes one channel, or None.
        depth_fpn: Needed only when the depth backbone's widths differ from the colour one's.
    """

    def __init__(
        self,
        colour: Mapping[str, Any],
        fpn: Mapping[str, Any],
        depth: Mapping[str, Any] | None = None,
        depth_fpn: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.colour = _branch(colour, fpn)
        self.depth = _branch(depth, depth_fpn or fpn) if depth else None

    def forward(self, inputs: Tensor) -> tuple[Tensor, ...]:
        """From [B, 3, H, W], or [B, 4, H, W] with depth last, to the levels from P2 upward."""
        pyramid = self.colour(inputs[:, :3])
        if self.depth is None:
            return tuple(pyramid)
        levels = zip(pyramid, self.depth(inputs[:, 3:]), strict=True)
        return tuple(colour.lerp(depth, 0.5) for colour, depth in levels)


def _branch(encoder: Mapping[str, Any], fpn: Mapping[str, Any]) -> Sequential:
    return Sequential(MODELS.build(dict(encoder)), MODELS.build(dict(fpn)))
