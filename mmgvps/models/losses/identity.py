"""The loss of the association embedding."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmgvps.registry import MODELS
from mmgvps.structures.panoptic import PASTED


@MODELS.register_module()
class IdentityLoss(nn.Module):
    """Makes an object's embedding pick its own earlier view from among its video's objects.

    The earlier half of each pair comes from a memory, so pairs cost no second pass. For a still,
    it is the same object under another augmentation.

    Args:
        threshold: The cosine of the choice "none of them", which makes cosines comparable.
        slots: The videos, and the tracks of each, that the memory tells apart.
    """

    memory: Tensor

    def __init__(
        self,
        channels: int,
        temperature: float = 0.1,
        threshold: float = 0.5,
        slots: tuple[int, int] = (2039, 64),
        loss_weight: float = 0.15,
    ) -> None:
        super().__init__()
        self.temperature, self.threshold, self.loss_weight = temperature, threshold, loss_weight
        self.register_buffer("memory", torch.zeros(*slots, channels), persistent=False)

    def forward(self, embeddings: Tensor, videos: Tensor, tracks: Tensor) -> Tensor:
        """`embeddings` [N, C] show the `tracks` [N] of the `videos` [N], given as hashes."""
        real = tracks < PASTED
        embeddings = F.normalize(embeddings[real], dim=1)
        videos, tracks = videos[real] % len(self.memory), tracks[real] % self.memory.shape[1]
        earlier, own = self.memory[videos], self.memory[videos, tracks]
        cosines = (earlier @ embeddings[..., None])[..., 0].masked_fill(~earlier.any(2), -10)
        choices = F.pad(cosines, (0, 1), value=self.threshold) / self.temperature
        right = torch.where(own.any(1), tracks, choices.shape[1] - 1)
        loss = F.cross_entropy(choices, right, reduction="sum") / max(len(right), 1)
        # Without this second choice, all of a video's objects could be above the threshold.
        others = choices.scatter(1, tracks[:, None], -100.0)
        loss = loss + (others.logsumexp(1) - others[:, -1]).sum() / max(len(right), 1) / 2
        self.memory[videos, tracks] = F.normalize(own / 2 + embeddings.detach(), dim=1)
        return self.loss_weight * loss
