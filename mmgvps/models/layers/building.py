"""Building parts from configs, and the grid that they share."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from mmgvps.errors import InputError
from mmgvps.registry import MODELS

Config = Mapping[str, Any]
MASK_STRIDE = 4  # of P2, the pyramid's first level


def build(config: Config, **derived: Any) -> Any:
    """Build a component, giving it the arguments that follow from the rest of the model.

    A name without a prefix is one of ours, also inside a model of mmdet or mmseg.
    """
    return MODELS.build(dict(config), default_args={"_scope_": "mmgvps", **derived})


def build_as(kind: type, config: Config, **derived: Any) -> Any:
    part = build(config, **derived)
    if not isinstance(part, kind):
        raise InputError(f"{config['type']} must derive from {kind.__module__}.{kind.__name__}")
    return part


def pad_stack(maps: Sequence[Tensor], size: Sequence[int], fill: float) -> Tensor:
    """Stack maps, padding the bottom and right of their last two axes to `size`."""
    height, width = size
    return torch.stack(
        [F.pad(m, (0, width - m.shape[-1], 0, height - m.shape[-2]), value=fill) for m in maps]
    )


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy to `device`. Through pinned memory, the host need not wait for a GPU."""
    pinned = tensor.pin_memory() if device.type == "cuda" and tensor.is_cpu else tensor
    return pinned.to(device, non_blocking=True)


def fastest_float(device: torch.device) -> torch.dtype:
    """bfloat16 where the device computes in it. Imitated, it is far slower than float32."""
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.bfloat16 if native else torch.float32
