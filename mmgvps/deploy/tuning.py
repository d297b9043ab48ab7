"""Making a trained model fast. After this it only predicts."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from mmgvps.deploy import int8
from mmgvps.deploy.cuda_graph import Replayed
from mmgvps.errors import InputError
from mmgvps.models.backbones.timm_backbone import TimmBackbone
from mmgvps.models.layers.building import fastest_float
from mmgvps.models.layers.frozen_vit import FrozenViT
from mmgvps.models.layers.towers import ConvUnit
from mmgvps.models.layers.transformers import tune_encoder
from mmgvps.models.segmentors.gvps import GVPS
from mmgvps.models.trackers.base import Tracker

Precision = Literal["auto", "float32", "bfloat16", "int8"]


def choose_device(name: str | None) -> torch.device:
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"device {name}: {str(error).splitlines()[0]}") from error


def choose_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    if precision == "auto":
        return fastest_float(device)
    if precision == "int8":
        raise InputError("int8 needs an x86 CPU, and a model that was published with --calibrate")
    if precision not in ("float32", "bfloat16"):
        raise InputError(f"the precision is auto, float32, bfloat16 or int8, not {precision!r}")
    return getattr(torch, precision)


class _Wiring(TorchFunctionMode):
    """Notes what each convolution feeds and what feeds each batch norm, by their tensors' ids."""

    def __init__(self) -> None:
        super().__init__()
        self.outputs: dict[
            int, tuple[int, Tensor]
        ] = {}  # the tensor keeps its id from being reused
        self.feeds: dict[int, set[int | None]] = defaultdict(set)
        self.fed_by: dict[int, set[int | None]] = defaultdict(set)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if any(isinstance(leaf, Tensor) for leaf in tree_leaves(result)):
            leaves = tree_leaves((args, kwargs))
            convs = [self.outputs[id(leaf)][0] for leaf in leaves if id(leaf) in self.outputs]
            norm = id(args[1]) if func is F.batch_norm else None
            for conv in convs:
                self.feeds[conv].add(norm)
            if norm:
                self.fed_by[norm].add(convs[0] if convs else None)
            if func is torch.conv2d:
                self.outputs[id(result)] = (id(args[1]), result)
        return result


@torch.no_grad()
def fold_norms(model: nn.Module, run: Callable[[], Any]) -> None:
    """Fold each batch norm into the convolution that feeds it alone, as seen during `run`."""
    for unit in [module for module in model.modules() if isinstance(module, ConvUnit)]:
        unit.unshare()
    with _Wiring() as wiring:
        run()
    convs = {
        id(module.weight): module for module in model.modules() if isinstance(module, nn.Conv2d)
    }
    for name, norm in list(model.named_modules()):
        if not isinstance(norm, nn.BatchNorm2d) or norm.running_var is None:
            continue
        assert norm.running_mean is not None
        key = id(norm.running_mean)
        source, *others = wiring.fed_by[key] or [None]
        if source in convs and not others and wiring.feeds[source] == {key}:
            conv, statistics = convs[source], (norm.running_mean, norm.running_var, norm.eps)
            conv.weight, conv.bias = fuse_conv_bn_weights(
                conv.weight, conv.bias, *statistics, norm.weight, norm.bias
            )
            # timm's norms hold their activation.
            model.set_submodule(name, getattr(norm, "act", nn.Identity()))


class _Float32(nn.Module):
    def __init__(self, part: nn.Module) -> None:
        super().__init__()
        self.part = part

    def forward(self, inputs: Tensor) -> Tensor:
        with torch.autocast(inputs.device.type, enabled=False):
            return self.part(inputs.float())


def cast_convolutions(model: nn.Module, dtype: torch.dtype) -> None:
    """Store the weights as autocast would otherwise convert them for every frame."""
    if isinstance(model, Tracker):  # its `update` runs outside autocast
        return
    if isinstance(model, FrozenViT):
        tune_encoder(model, dtype)
    if isinstance(model, TimmBackbone):
        for name in model.float32:
            model.network.set_submodule(name, _Float32(model.network.get_submodule(name)))
    if isinstance(model, nn.Conv2d):
        model.to(dtype=dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
    for child in model.children():
        cast_convolutions(child, torch.float32 if isinstance(model, _Float32) else dtype)


def blank_input(model: GVPS, height: int, width: int) -> Tensor:
    shape = (1, height, width, 4 if model.data_preprocessor.depth_stats else 3)
    return torch.zeros(shape, device=model.data_preprocessor.device).permute(0, 3, 1, 2)


def tune(
    model: nn.Module,
    precision: Precision = "auto",
    compile: bool = False,
    ranges: int8.Ranges | None = None,
) -> None:
    """Give a `GVPS` in eval mode its fastest `runtime`. Others, and exports, stay as they are.

    Args:
        ranges: From `int8.calibrate`. With them, `auto` is int8 on an x86 CPU, unless compiling.
    """
    if not isinstance(model, GVPS) or model.runtime:
        return
    side = max(model.data_preprocessor.size_divisor, 64)
    image = blank_input(model, side, side)
    fold_norms(model, lambda: model.network(image))
    if precision == "int8" and compile:
        raise InputError("int8 cannot be compiled")
    if ranges and precision in ("auto", "int8") and not compile and int8.available(image.device):
        int8.quantise(model, ranges)
        model.runtime = lambda *inputs: tree_map(int8.as_floats, model.network(*inputs))
        return
    dtype = choose_dtype(precision, image.device)
    cast_convolutions(model, dtype)
    network = torch.compile(model.network, dynamic=False) if compile else model.network

    def runtime(*arguments: Any) -> dict[str, Tensor]:
        with torch.autocast(image.device.type, dtype, dtype != torch.float32, cache_enabled=False):
            return network(*arguments)

    model.runtime = Replayed(runtime) if image.is_cuda else runtime
