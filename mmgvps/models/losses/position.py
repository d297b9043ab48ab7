"""The position loss."""

import torch.nn.functional as F
from torch import Tensor, nn

from mmgvps.registry import MODELS


@MODELS.register_module()
class PositionLoss(nn.Module):
    """RetinaNet's focal loss with soft targets, summed over all elements."""

    def __init__(self, alpha: float = 0.25, gamma: float = 2.0, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.alpha, self.gamma, self.loss_weight = alpha, gamma, loss_weight

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        probabilities = logits.sigmoid()
        wrong = probabilities * (1 - targets) + (1 - probabilities) * targets
        balance = self.alpha * targets + (1 - self.alpha) * (1 - targets)
        entropy = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        return self.loss_weight * (balance * wrong**self.gamma * entropy).sum()
