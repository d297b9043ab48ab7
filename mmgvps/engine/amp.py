"""Mixed precision on any device."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from mmengine.optim import OptimWrapper
from torch import nn
from torch.overrides import TorchFunctionMode

from mmgvps.models.layers.building import fastest_float
from mmgvps.registry import OPTIM_WRAPPERS


class _Float32Depthwise(TorchFunctionMode):
    """On the CPU, a strided or 5x5 depthwise convolution learns ten times slower in bfloat16."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.conv2d and len(args) == 7:
            inputs, weight, _, stride, _, _, groups = args
            slow = groups > 1 and (weight.shape[-1] > 3 or stride != (1, 1))
            if slow and inputs.is_cpu and weight.requires_grad:
                with torch.autocast("cpu", enabled=False):
                    return func(inputs.float(), *args[1:]).to(inputs.dtype)
        return func(*args, **(kwargs or {}))


@OPTIM_WRAPPERS.register_module()
class Bf16OptimWrapper(OptimWrapper):
    """Trains under bfloat16 autocast, which needs no loss scaling, where the device has it.

    mmengine's wrapper refuses the CPU.
    """

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        device = next(model.parameters()).device
        half = fastest_float(device) == torch.bfloat16
        with (
            super().optim_context(model),
            torch.autocast(device.type, torch.bfloat16) if half else nullcontext(),
            _Float32Depthwise() if half and device.type == "cpu" else nullcontext(),
        ):
            yield
