"""The two-branch encoder of section 3."""

from mmengine.model import BaseModule, Sequential
from torch import Tensor

from mmgvps.models.backbones.timm_backbone import TimmBackbone
from mmgvps.models.layers.building import Config
from mmgvps.registry import MODELS


@MODELS.register_module()
class ColourDepthBackbone(BaseModule):
    """A colour branch and an optional depth branch, each with its FPN, averaged per level.

    Args:
        colour: Any backbone that takes three channels.
        depth: Any backbone that takes one channel, or None.
        fpn: Its `in_channels` follow from a `TimmBackbone`, and must be given for any other.
        depth_fpn: By default the same.
    """

    def __init__(
        self,
        colour: Config,
        fpn: Config,
        depth: Config | None = None,
        depth_fpn: Config | None = None,
        init_cfg: Config | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.colour = _branch(colour, fpn)
        self.depth = _branch(depth, depth_fpn or fpn) if depth else None

    def forward(self, inputs: Tensor) -> tuple[Tensor, ...]:
        """From [B, 3, H, W], or [B, 4, H, W] with depth last, to the levels from P2 upward."""
        pyramid = self.colour(inputs[:, :3])
        if self.depth is None:
            return tuple(pyramid)
        levels = zip(pyramid, self.depth(inputs[:, 3:]), strict=True)
        return tuple(colour.lerp(depth, 0.5) for colour, depth in levels)


def _branch(encoder: Config, fpn: Config) -> Sequential:
    network = MODELS.build(dict(encoder))
    widths = {"in_channels": network.channels} if isinstance(network, TimmBackbone) else {}
    return Sequential(network, MODELS.build({**fpn, **widths}))
