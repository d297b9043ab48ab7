"""The loss of the association embedding."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmgvps.registry import MODELS


@MODELS.register_module()
class IdentityLoss(nn.Module):
    """Makes an object's embedding pick its own earlier view from among its video's objects.

    The earlier half of each pair comes from a memory, so pairs cost no second pass. For a still,
    it is the same object under another augmentation.

    Args:
        threshold: The cosine of the choice "none of them", which makes cosines comparable.
        slots: The videos, and the objects of each, that the memory holds. A new object takes the
            place of the one that was seen longest ago.
    """

    memory: Tensor
    keys: Tensor
    seen: Tensor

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
        self.register_buffer("keys", torch.full((*slots, 2), -1), persistent=False)
        self.register_buffer("seen", torch.zeros(slots, dtype=torch.long), persistent=False)

    def forward(self, embeddings: Tensor, videos: Tensor, segments: Tensor) -> Tensor:
        """`embeddings` [N, C] show the `segments` [N] of the `videos` [N], given as hashes.

        Segment 0 is no lasting object, and is left out.
        """
        real = segments.nonzero()[:, 0]
        embeddings = F.normalize(embeddings[real], dim=1)
        keys, rows = torch.stack([videos, segments], 1)[real], videos[real] % len(self.memory)
        same_video, same_segment = (self.keys[rows] == keys[:, None]).unbind(2)
        own = same_video & same_segment
        known = own.any(1)
        cosines = (self.memory[rows] @ embeddings[..., None])[..., 0].masked_fill(~same_video, -10)
        choices = F.pad(cosines, (0, 1), value=self.threshold) / self.temperature
        right = torch.where(known, own.int().argmax(1), choices.shape[1] - 1)
        loss = F.cross_entropy(choices, right, reduction="sum")
        # Without this second choice, all of a video's objects could be above the threshold.
        others = choices.masked_fill(F.pad(own, (0, 1)), -100.0)
        loss = loss + (others.logsumexp(1) - others[:, -1]).sum() / 2
        self._remember(embeddings.detach(), keys, rows, own)
        return self.loss_weight * loss / max(len(right), 1)

    def _remember(self, embeddings: Tensor, keys: Tensor, rows: Tensor, own: Tensor) -> None:
        known, now = own.any(1), self.seen.max() + 1
        self.seen.scatter_reduce_(0, rows[:, None].expand_as(own), own * now, "amax")
        # An object may come once for each level. The new ones of a row are numbered from 0.
        twins = (keys[:, None] == keys).all(2)
        first = twins.cumsum(1) == 0  # the entries before an object's first
        arrivals = ~known & (first.sum(1) == torch.arange(len(keys), device=keys.device))
        rank = (first & arrivals & (rows[:, None] == rows)).sum(1, keepdim=True)
        oldest = self.seen[rows].argsort(dim=1, stable=True).gather(1, rank % own.shape[1])[:, 0]
        slots = torch.where(known, own.int().argmax(1), oldest)
        earlier = self.memory[rows, slots] * known[:, None]
        self.memory[rows, slots] = F.normalize(earlier / 2 + embeddings, dim=1)
        self.keys[rows, slots], self.seen[rows, slots] = keys, now
