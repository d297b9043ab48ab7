"""The position loss."""

from torch import Tensor, nn
from torchvision.ops import sigmoid_focal_loss

from mmgvps.registry import MODELS


@MODELS.register_module()
class PositionLoss(nn.Module):
    """RetinaNet's focal loss with soft targets, summed over all elements."""

    def __init__(self, alpha: float = 0.25, gamma: float = 2.0, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.alpha, self.gamma, self.loss_weight = alpha, gamma, loss_weight

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        loss = sigmoid_focal_loss(logits, targets, self.alpha, self.gamma, "sum")
        return self.loss_weight * loss
