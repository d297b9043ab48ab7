"""Masks from boxes, by SAM 2."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from mmgvps.labelling.hub import load_network, normalised, resized
from mmgvps.models.layers.transformers import tune_encoder

PIXELS = (576 * 1024, 768 * 1536)  # the range of areas at which an image is encoded
CELLS = 64  # along a side of the square that SAM was trained on
MARGIN = 4  # cells around a box, at least, that its mask is decoded from


@dataclass(frozen=True)
class SoftMask:
    window: tuple[slice, slice]  # of the image
    logits: np.ndarray  # float32, of the window's size


class Segmenter:
    """SAM on the image's own shape, and for each box on its surroundings alone.

    The usual way, with the image stretched to a square and all of it decoded for each box, takes
    twice as long to encode and seven times as long a box.
    """

    def __init__(self, name: str, device: torch.device, dtype: torch.dtype) -> None:
        self.sam = load_network("Sam2Model", name, device)
        # The prompts stay in float32, since bfloat16 would round coordinates by pixels.
        tune_encoder(self.sam.vision_encoder, dtype)
        self.sam.mask_decoder.to(dtype)
        self._like = next(self.sam.mask_decoder.parameters())

    def encode(self, image: np.ndarray) -> list[Tensor]:
        """Features [1, C, h, w] at strides 4, 8 and 16 of the resized image."""
        area = int(np.clip(image.shape[0] * image.shape[1], *PIXELS))
        pixels = normalised(resized(image, area, 32), self._like)
        fine, middle, coarse = self.sam.vision_encoder(pixels).fpn_hidden_states
        decoder, still = self.sam.mask_decoder, self.sam.no_memory_embedding.view(1, -1, 1, 1)
        return [decoder.conv_s0(fine), decoder.conv_s1(middle), coarse + still.to(coarse)]

    def mask(self, features: list[Tensor], box: np.ndarray, shape: tuple[int, ...]) -> SoftMask:
        """The mask in `box` (x1, y1, x2, y2), which has an area within an image of `shape`."""
        grid, size = np.array(features[2].shape[:1:-1]), np.array(shape[1::-1])
        corners = box.reshape(2, 2) * grid / size
        margin = np.maximum((corners[1] - corners[0]) / 4, MARGIN)
        low = np.floor(corners[0] - margin).clip(0).astype(int)
        high = np.ceil(corners[1] + margin).clip(0, grid).astype(int)
        logits = self._decode(features, corners, low, high)

        # A mask may pass its box by a pixel or two, as boxes are not exact.
        slack = 1 + 0.02 * (box[2:] - box[:2])
        x1, y1 = np.floor(box[:2] - slack).clip(0).astype(int).tolist()
        x2, y2 = np.ceil(box[2:] + slack).clip(0, size).astype(int).tolist()
        scale = 4 * grid / size
        shift = (np.array([x1, y1]) + 0.5) * scale - 0.5 - 4 * low
        pixels = cv2.warpAffine(
            logits,
            np.column_stack([np.diag(scale), shift]),
            (x2 - x1, y2 - y1),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return SoftMask(np.s_[y1:y2, x1:x2], pixels)

    def _decode(
        self, features: list[Tensor], corners: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> np.ndarray:
        """Logits at stride 4 of the cells from `low` to `high`, set amid SAM's square."""
        side = max(*(high - low), CELLS)
        origin = (low + high - side) / 2
        axes = ((np.arange(low[i], high[i]) + 0.5 - origin[i]) / side for i in (0, 1))
        places, prompt = (
            torch.tensor(values, dtype=torch.float32, device=self._like.device)
            for values in (np.stack(np.meshgrid(*axes), -1), (corners - origin) / side * 16 * CELLS)
        )
        positions = self.sam.shared_image_embedding(places).permute(2, 0, 1)[None]
        sparse, dense = self.sam.prompt_encoder(None, None, prompt.view(1, 1, 4), None)
        *fine, coarse = (
            level[..., k * low[1] : k * high[1], k * low[0] : k * high[0]]
            for level, k in zip(features, (4, 2, 1), strict=True)
        )
        prompts = (x.to(coarse) for x in (positions, sparse, dense[..., :1, :1]))
        masks = self.sam.mask_decoder(coarse, *prompts, False, fine)[0]
        return masks[0, 0, 0].float().cpu().numpy()
