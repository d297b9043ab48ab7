"""Mask losses. Masks are flat: the last axis runs over the pixels."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmgvps.registry import MODELS

RAREST = 1e-3  # a class with a smaller share of the pixels weighs no more


def dice(probabilities: Tensor, targets: Tensor, inflated: Tensor | None = None) -> Tensor:
    """The dice loss [N, K] of K masks [N, K, P] against each target [N, P].

    `inflated` takes the place of the probabilities in the denominator.
    """
    inflated = probabilities if inflated is None else inflated
    overlap = (probabilities @ targets[..., None])[..., 0]
    total = torch.linalg.vector_norm(inflated, dim=-1).square() + targets.square().sum(
        -1, keepdim=True
    )
    return 1 - 2 * overlap / total.clamp(min=1e-8)


@MODELS.register_module()
class DepthAwareDiceLoss(nn.Module):
    """Dice that costs more for false pixels the further their depth is from the object's.

    Without depth it is plain dice. Unknown depth adds no cost.

    Args:
        omega: How much a false pixel at the largest depth difference is inflated.
        max_depth: In metres; anything further is unknown. Lowering it strengthens the term.
        entropy: Weight of a per-pixel cross-entropy beside the dice. The paper has none.
    """

    def __init__(
        self,
        omega: float = 3.0,
        max_depth: float = 500.0,
        entropy: float = 0.0,
        loss_weight: float = 4.0,
    ) -> None:
        super().__init__()
        self.omega, self.max_depth = omega, max_depth
        self.entropy, self.loss_weight = entropy, loss_weight

    def forward(self, logits: Tensor, targets: Tensor, depth: Tensor | None = None) -> Tensor:
        """The loss [N, K] of `logits` [N, K, P], given `targets` [N, P] and `depth` [(N,) P]."""
        probabilities, inflated = logits.sigmoid(), None
        if depth is not None and self.omega:
            penalty = self._penalty(targets, depth)[:, None]
            inflated = torch.addcmul(probabilities, probabilities * penalty, probabilities)
        loss = dice(probabilities, targets, inflated)
        if self.entropy:
            wanted = targets[:, None].expand_as(logits)
            entropy = F.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
            loss = loss + self.entropy * entropy.mean(2)
        return self.loss_weight * loss

    def _penalty(self, targets: Tensor, depth: Tensor) -> Tensor:
        known = (depth > 0) & (depth <= self.max_depth)
        support = (targets * known).sum(1, keepdim=True)
        mean = (targets * known * depth).sum(1, keepdim=True) / support.clamp(min=1e-8)
        distance = (depth - mean).abs() / torch.maximum(mean, self.max_depth - mean)
        return self.omega * distance * (1 - targets) * (known & (support > 0))


@MODELS.register_module()
class PixelLoss(nn.Module):
    """Cross-entropy plus dice on the softmax over all classes, which makes the classes compete.

    Args:
        balance: From 0, where all pixels weigh the same, to 1, where all classes of a batch do.
    """

    def __init__(self, balance: float = 0.0, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.balance, self.loss_weight = balance, loss_weight

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Both are [B, classes, P]. Void pixels, whose targets are all 0, are ignored."""
        log_probabilities = logits.log_softmax(1)
        areas = targets.sum((0, 2))
        weights = (areas / areas.sum().clamp(min=1) + RAREST) ** -self.balance
        entropy = -(log_probabilities * targets).sum((0, 2)) @ weights
        entropy = entropy / (areas @ weights).clamp(min=1)
        labelled = log_probabilities.exp() * targets.sum(1, keepdim=True)
        present = targets.flatten(0, 1).sum(1) > 0
        overlap = dice(labelled.flatten(0, 1)[:, None], targets.flatten(0, 1))[:, 0]
        return self.loss_weight * (entropy + (overlap * present).sum() / present.sum().clamp(min=1))
