"""The stuff kernels as the `decode_head` of mmseg's `EncoderDecoder`."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from mmgvps.models.heads.levels import StuffLevel
from mmgvps.models.heads.stuff import StuffKernels
from mmgvps.models.layers.building import MASK_STRIDE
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

    def forward(self, pyramid: Sequence[Tensor]) -> tuple[list[StuffLevel], Tensor]:
        levels = [
            StuffLevel(self.position_branch(x, i)[1], self.kernel_branch(x, i))
            for i, x in enumerate(pyramid[1:])
        ]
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
            return self.stuff_losses(levels, features, classes)

    def predict(
        self, pyramid: Sequence[Tensor], metas: Sequence[Mapping[str, Any]], test_cfg: Any = None
    ) -> Tensor:
        levels, features = self(pyramid)
        with torch.autocast(features.device.type, enabled=False):
            scores = self.class_scores(levels, features)
        return F.interpolate(scores, scale_factor=MASK_STRIDE, mode="bilinear")
