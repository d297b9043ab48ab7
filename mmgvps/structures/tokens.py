"""A ViT's view of an image, in a byte per value."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

TOKEN_STRIDE = 16  # pixels of a network's input


@dataclass(frozen=True, eq=False)
class Tokens:
    """A grid that spans the whole image."""

    values: np.ndarray  # int8 [h, w, C]
    steps: np.ndarray  # float32 [C], what a unit of each channel is worth

    @classmethod
    def of(cls, tokens: np.ndarray) -> "Tokens":
        steps = np.abs(tokens).max((0, 1)) / 127 + np.float32(1e-12)
        return cls((tokens / steps).round().astype(np.int8), steps)

    def at(self, xs: np.ndarray, ys: np.ndarray) -> Tensor:
        """Bilinear samples [len(ys), len(xs), C], at shares of the image's width and height."""
        height, width, channels = self.values.shape
        (rows, down), (columns, across) = _taps(ys, height), _taps(xs, width)
        top, left = int(rows.min()), int(columns.min())
        part = torch.from_numpy(self.values[top : rows.max() + 1, left : columns.max() + 1])
        cells = (rows[:, None, :, None] - top) * part.shape[1] + columns[:, None] - left
        weights = down[:, None, :, None] * across[:, None]
        samples = F.embedding_bag(
            torch.from_numpy(cells).reshape(-1, 4),
            part.float().view(-1, channels),
            mode="sum",
            per_sample_weights=torch.from_numpy(weights).float().reshape(-1, 4),
        )
        return samples.mul_(torch.from_numpy(self.steps)).view(len(ys), len(xs), channels)


def _taps(shares: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """The two cells around each position [N, 2], and their weights."""
    low, rest = np.divmod((shares * length - 0.5).clip(0, length - 1), 1)
    return np.minimum(low[:, None] + (0, 1), length - 1).astype(int), np.stack([1 - rest, rest], 1)
