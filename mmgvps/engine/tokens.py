"""A frozen ViT's tokens for the training images, computed once and kept on disk."""

import hashlib
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import save
from safetensors.torch import load_file

from mmgvps.datasets.loading import Clip
from mmgvps.io.files import blaming, write_bytes
from mmgvps.models.layers.building import fastest_float
from mmgvps.models.layers.frozen_vit import FrozenViT
from mmgvps.models.layers.transformers import tune_encoder
from mmgvps.models.segmentors.preprocessor import ClipPreprocessor
from mmgvps.registry import TRANSFORMS
from mmgvps.structures.tokens import TOKEN_STRIDE, Tokens

TOKENS_FORMAT = 1


@TRANSFORMS.register_module()
class LoadTokens:
    """Give the clip its image's `tokens`, which `RandomWindow` then moves with it.

    It comes straight after `LoadClip`. A file is named by its image's content, so data sets and
    trainings can share a cache.

    Args:
        name: Of the `FrozenViT`, which runs on the CPU.
        pixels: The area at which it sees an image.
    """

    def __init__(self, name: str, cache: str, pixels: int = 500_000) -> None:
        self.name, self.pixels = name, pixels
        self.folder = Path(cache, f"format-{TOKENS_FORMAT}", f"{name}-{pixels}")

    @cached_property
    def _vit(self) -> FrozenViT:
        with torch.random.fork_rng(devices=[]):
            vit = FrozenViT(self.name).eval()
        tune_encoder(vit, fastest_float(torch.device("cpu")))
        return vit

    def _compute(self, image: np.ndarray) -> Tokens:
        factor = np.sqrt(self.pixels / np.prod(image.shape[:2])) / TOKEN_STRIDE
        size = [max(round(side * factor), 1) * TOKEN_STRIDE for side in image.shape[1::-1]]
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        batch = {"inputs": {"img": [torch.from_numpy(image)], "depth": [None]}, "data_samples": []}
        tokens = self._vit(ClipPreprocessor(size_divisor=TOKEN_STRIDE)(batch)["inputs"])
        return Tokens.of(tokens[0].permute(1, 2, 0).float().numpy())

    def __call__(self, clip: Clip) -> Clip:
        image = np.ascontiguousarray(clip["img"])
        path = self.folder / f"{hashlib.sha256(image.data).hexdigest()[:32]}.safetensors"
        if not path.is_file():
            write_bytes(path, save(vars(self._compute(image))))
        with blaming(path, SafetensorError, TypeError):
            parts = {key: x.numpy() for key, x in load_file(path).items()}
            return clip | {"tokens": Tokens(**parts)}
