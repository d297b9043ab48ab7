"""The branches that only `StreetHead` has."""

import math
from typing import Any

import torch
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmgvps.models.heads.branches import KernelBranch, box_conv
from mmgvps.models.heads.levels import ELLIPSE
from mmgvps.models.layers.building import Config
from mmgvps.models.layers.towers import Norm, Tower, output_conv
from mmgvps.registry import MODELS


@MODELS.register_module()
class StreetKernelBranch(KernelBranch):
    """The paper's kernel head, with more to say about each thing.

    Args:
        box_terms: Each thing's kernel also weighs `box_terms` of a pixel, which gives its mask a
            shape of its own and lets it fade out where the box ends.
        identity_channels: The size of an association embedding; 0 for none.
    """

    def __init__(self, box_terms: bool = False, identity_channels: int = 0, **paper: Any) -> None:
        super().__init__(**paper)
        self.box_terms, self.identity_channels, width = box_terms, identity_channels, self.channels
        if box_terms:
            self.embed_thing = nn.Linear(width, self.embed_thing.out_features + len(ELLIPSE))
            nn.init.normal_(self.embed_thing.weight, std=0.01)
            self.embed_thing.bias.data = torch.tensor([0.0] * paper["kernel_channels"] + [*ELLIPSE])
        if identity_channels:
            self.embed_identity = nn.Sequential(
                nn.Linear(width, width), nn.ReLU(), nn.Linear(width, identity_channels)
            )


@MODELS.register_module()
class FineBranch(BaseModule):
    """Centres, kernels and boxes at stride 4, for things too small for P3.

    It reads the encoder's merged features, so it needs no deep tower of its own.

    Args:
        largest: The size (root of box area, in pixels) up to which it finds things.
    """

    def __init__(
        self,
        in_channels: int,
        norm: Norm,
        num_things: int,
        vector_channels: int,
        largest: float = 32.0,
        channels: int = 48,
        depth: int = 2,
        prior: float = 0.01,
        init_cfg: Config | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.largest = largest
        self.tower = Tower(in_channels, channels, depth, norm)
        self.centres = output_conv(channels, num_things, 1, math.log(prior / (1 - prior)))
        self.kernels = nn.Conv2d(channels, vector_channels, 1)
        self.boxes = box_conv(channels, 4.0)

    def forward(self, merged: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = self.tower(merged)
        return self.centres(features).float(), self.kernels(features), self.boxes(features)
