"""Pretrained networks from `transformers`, by their name on the hub or from a folder."""

import math
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor

from mmgvps.errors import InputError
from mmgvps.models.layers.transformers import attend

_MEAN, _STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)  # ImageNet's, which all three use
_LICENCES = dict.fromkeys(
    ["facebook/detr-resnet-50", "facebook/sam2.1-hiera-tiny", "facebook/dinov2-base"], "apache-2.0"
)


def _attend(
    _module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None = None,
    scaling: float | None = None,
    **_options: Any,
) -> tuple[Tensor, None]:
    return attend(query, key, value, attention_mask, scaling).transpose(1, 2).contiguous(), None


def import_transformers() -> Any:
    if find_spec("transformers") is None:
        raise InputError('labelling needs its extra: in a clone, run pip install ".[label]"')
    return import_module("transformers")


def load_network(kind: str, name: str, device: torch.device) -> Any:
    """`kind` is a class of `transformers`. Only safetensors are read, and no code of the model."""
    transformers = import_transformers()
    transformers.AttentionInterface.register("mmgvps", _attend)
    options = {"use_safetensors": True, "attn_implementation": "mmgvps"}
    try:
        network, report = getattr(transformers, kind).from_pretrained(
            name, output_loading_info=True, **options
        )
    except (OSError, ValueError, RuntimeError) as error:
        if Path(name).is_dir():
            raise InputError(f"{name}: {str(error).splitlines()[0]}") from error
        raise InputError(
            f"{name}: is no folder and could not be fetched; where there is a network, run "
            f"hf download {name} --local-dir DIR, and name DIR in its place"
        ) from error
    if report["missing_keys"]:
        raise InputError(f"{name}: does not hold the weights of a {kind}")
    return network.to(device).eval().requires_grad_(False)


def credit(role: str, name: str) -> dict[str, str]:
    """A network's name and the licence on its model card."""
    from huggingface_hub import ModelCard

    card, licence = Path(name, "README.md"), _LICENCES.get(name, "not stated")
    if card.is_file():
        licence = ModelCard.load(card, ignore_metadata_errors=True).data.get("license") or licence
    public = Path(name).resolve().name if Path(name).is_dir() else name
    return {"role": role, "name": public, "licence": licence}


def resized(image: np.ndarray, pixels: int, multiple: int) -> np.ndarray:
    """The image at about that area, with sides that are multiples of `multiple`."""
    height, width = image.shape[:2]
    factor = math.sqrt(pixels / (height * width))
    size = [max(round(side * factor / multiple), 1) * multiple for side in (width, height)]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC)


def normalised(image: np.ndarray, like: Tensor) -> Tensor:
    """From BGR bytes to channels-last RGB [1, 3, H, W] of the device and type of `like`."""
    rgb = torch.from_numpy(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).to(like.device)
    mean, std = (torch.tensor(values, device=like.device) for values in (_MEAN, _STD))
    return ((rgb - mean) / std).to(like.dtype)[None].permute(0, 3, 1, 2)
