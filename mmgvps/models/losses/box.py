"""A loss on boxes that needs no `mmdet.models`, whose import takes a third of a start-up."""

from torch import Tensor, nn

from mmgvps.models.layers.boxes import paired_ious
from mmgvps.registry import MODELS


@MODELS.register_module()
class BoxLoss(nn.Module):
    """Generalised IoU, called as mmdet's losses are."""

    def __init__(self, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight

    def forward(self, found: Tensor, wanted: Tensor, reduction_override: str = "mean") -> Tensor:
        losses = self.loss_weight * (1 - paired_ious(found, wanted, generalised=True))
        return losses if reduction_override == "none" else losses.mean()
