"""The frozen networks' view of an image."""

import numpy as np
import torch
from torch import Tensor

from mmgvps.labelling.hub import load_network, normalised, resized
from mmgvps.labelling.masks import Segmenter
from mmgvps.models.layers.transformers import tune_encoder

PIXELS = 360_000  # of DINOv2's input; its time grows faster than this
DEPTHS = (0.5, 0.75, 1.0)  # the layers that are read, as shares of all


class Encoder:
    """DINOv2, which knows what a region is, and SAM, which knows where it ends."""

    def __init__(
        self, backbone: str, segmenter: str, device: torch.device, dtype: torch.dtype
    ) -> None:
        self.names = {"backbone": backbone, "segmenter": segmenter}
        self.device, self.dtype = device, dtype
        self.dino = load_network("Dinov2Model", backbone, device)
        tune_encoder(self.dino, dtype)
        self.segmenter = Segmenter(segmenter, device, dtype)

    @torch.no_grad()
    def __call__(self, image: np.ndarray) -> list[Tensor]:
        """SAM's three levels from fine to coarse, then DINOv2's."""
        return [*self.segmenter.encode(image), self.meaning(image, PIXELS)]

    def meaning(self, image: np.ndarray, area: int) -> Tensor:
        """DINOv2's layers side by side, [1, C, h, w], of the image at that area."""
        patch = self.dino.config.patch_size
        pixels = normalised(resized(image, area, patch), self.dino.layernorm.weight)
        states = self.dino(pixels, output_hidden_states=True).hidden_states
        layers = [self.dino.layernorm(states[round(d * (len(states) - 1))][:, 1:]) for d in DEPTHS]
        cells = torch.cat(layers, 2).unflatten(1, [side // patch for side in pixels.shape[2:]])
        return cells.permute(0, 3, 1, 2)
