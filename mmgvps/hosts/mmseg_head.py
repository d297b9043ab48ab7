"""The stuff kernels as the `decode_head` of mmseg's `EncoderDecoder`."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from mmgvps.models.heads.criterion import stuff_losses
from mmgvps.models.heads.levels import MASK_STRIDE, Level
from mmgvps.models.heads.stuff import StuffKernels
from mmgvps.registry import MODELS


@MODELS.register_module()
class StuffKernelHead(StuffKernels):
    """Takes a pyramid from P2 upward, of an input padded to a multiple of 32.

    Labels from `num_classes` upward, such as 255, are void.
    """

    align_corners = False

    def __init__(self, num_classes: int, **arguments: Any) -> None:
        super().__init__(0, num_classes, **arguments)
        self.num_classes = self.out_channels = num_classes
        del self.kernel_branch.embed_thing

    def forward(self, pyramid: Sequence[Tensor]) -> tuple[list[Level], Tensor]:
        levels = []
        for i, features in enumerate(pyramid[1:]):
            centres, regions = self.position_branch(features, i)
            cell = (MASK_STRIDE << i + 1,) * 2
            levels.append(
                Level(centres, regions, self.kernel_branch(features, i), None, cell, (0, 0))
            )
        return levels, self.encoder(pyramid[:4])[1].float()

    def loss(
        self, pyramid: Sequence[Tensor], samples: Sequence[Any], train_cfg: Any = None
    ) -> dict[str, Tensor]:
        levels, features = self(pyramid)
        labels = torch.stack([sample.gt_sem_seg.data for sample in samples])
        indices = torch.arange(self.num_classes, device=labels.device).view(-1, 1, 1)
        with torch.autocast(features.device.type, enabled=False):
            classes = F.interpolate(
                (labels == indices).float(), features.shape[2:], mode="bilinear"
            )
            return stuff_losses(self, levels, features, classes)

    def predict(
        self, pyramid: Sequence[Tensor], metas: Sequence[Mapping[str, Any]], test_cfg: Any = None
    ) -> Tensor:
        levels, features = self(pyramid)
        with torch.autocast(features.device.type, enabled=False):
            scores = self.class_scores(levels, features)
        return F.interpolate(scores, scale_factor=MASK_STRIDE, mode="bilinear")
