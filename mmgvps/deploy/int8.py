"""Convolutions in 8-bit integers, by oneDNN on an x86 CPU.

A convolution does not run when it is called, but gives a `Deferred` map. That takes up a following
sum and ReLU, and is computed once its reader is known: as bytes in the next convolution's range, or
as floats for anything else. So a network needs no tracing, and its maps stay bytes between layers.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import cache, partial, partialmethod
from typing import Any, NamedTuple

import cv2
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils._pytree import tree_map

Ranges = dict[str, tuple[float, float]]  # of each convolution's input, by its name
HEADROOM = 1.15  # over the mean of the frames' extremes


class Code(NamedTuple):
    """A byte b stands for `step * (b - zero)`."""

    step: float = 1.0
    zero: int = 0

    @classmethod
    def spanning(cls, low: float, high: float) -> "Code":
        step = max(high - low, 1e-6) / 255
        return cls(step, round(-low / step))

    def encode(self, values: Tensor) -> Tensor:
        rows = values.permute(0, 2, 3, 1).float().contiguous()
        flat = rows.flatten(2).flatten(0, 1).numpy()
        coded = cv2.addWeighted(flat, 1 / self.step, flat, 0, self.zero, dtype=cv2.CV_8U)
        return torch.from_numpy(coded).view(rows.shape).permute(0, 3, 1, 2)


class Deferred:
    """Stands in for a convolution's output."""

    def __init__(self, conv: "Int8Conv", inputs: Tensor) -> None:
        self.conv, self.inputs, self.rectified = conv, inputs, False
        self.addend: Tensor | Deferred | None = None
        self.code: Code | None = None
        self.values: Tensor | None = None  # bytes in `code`, or floats without one

    def _compute(self, code: Code | None) -> Tensor:
        if self.values is None:
            total, own = self.addend, None
            if isinstance(total, Deferred):
                total, own = (
                    (total.values, total.code) if code and total.code else (total.float(), None)
                )
            self.code = code if total is None or own else None  # a sum has its addend's type
            self.values = self.conv.run(self.inputs, self.code, self.rectified, total, own)
        return self.values

    def float(self) -> Tensor:
        values = self._compute(None)
        return values.float().sub_(self.code.zero).mul_(self.code.step) if self.code else values

    def bytes(self, code: Code) -> Tensor:
        values = self._compute(code)
        if self.code is None and self.addend is not None:
            self.values, self.code = (values := code.encode(values)), code
        return values if self.code == code else code.encode(self.float())

    def relu_(self) -> "Deferred":
        if self.values is not None:
            self.values, self.code = self.float().relu_(), None
        self.rectified = True
        return self

    def relu(self) -> "Tensor | Deferred":
        return self._copy().relu_() if self.values is None else self.float().relu()

    def _copy(self) -> "Deferred":
        twin = Deferred(self.conv, self.inputs)
        twin.addend = self.addend
        return twin

    @property
    def _plain(self) -> bool:
        return self.values is None and self.addend is None and not self.rectified

    def __add__(self, other: Any) -> "Tensor | Deferred":
        if isinstance(other, Deferred) and other._plain and not self._plain:
            return other + self
        if not self._plain or getattr(other, "shape", None) != self.shape:
            return self.float() + as_floats(other)
        total = self._copy()
        total.addend = other
        return total

    __radd__ = __add__

    @property
    def shape(self) -> torch.Size:
        return self.conv.output_shape(self.inputs.shape)

    @property
    def device(self) -> torch.device:
        return self.inputs.device

    def _on_floats(self, name: str, *others: Any) -> Any:
        return getattr(self.float(), name)(*map(as_floats, others))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.float(), name)

    @classmethod
    def __torch_function__(cls, func: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is F.relu:
            return args[0].relu_() if (kwargs or {}).get("inplace") else args[0].relu()
        if func is Tensor.add and not kwargs:
            return args[1] + args[0]
        return func(*tree_map(as_floats, args), **tree_map(as_floats, kwargs or {}))


def as_floats(value: Any) -> Any:
    return value.float() if isinstance(value, Deferred) else value


for _name in ("getitem", "len", "neg", "sub", "rsub", "mul", "rmul", "truediv", "matmul", "pow"):
    setattr(Deferred, f"__{_name}__", partialmethod(Deferred._on_floats, f"__{_name}__"))


def _rounded(weights: Tensor) -> Tensor:
    """Whole numbers [O, I, h, w] that keep each kernel's sum, since neighbouring pixels are alike.

    The weights that lie nearest to the middle between two numbers take up the difference.
    """
    low = weights.floor().flatten(2)
    rest = weights.flatten(2) - low
    ranks = rest.argsort(dim=2, descending=True, stable=True).argsort(2)
    return (low + (ranks < rest.sum(2, True).round())).view_as(weights)


def _steps(weights: Tensor, paired: bool) -> Tensor:
    """For each filter, the finest step at which its weights, and their pairs, fit a byte."""
    largest, inputs = weights.abs().amax((1, 2, 3)).clamp(min=1e-12), weights.shape[1]
    if not paired or inputs == 1:
        return largest / 127
    sums = 2 * largest if inputs % 2 else (weights[:, ::2] + weights[:, 1::2]).abs().amax((1, 2, 3))
    return torch.maximum(largest, sums) / 126  # rounding may raise both of a pair


class Int8Conv(nn.Module):
    """`paired` is for a CPU without VNNI, which sums neighbouring channels' products in 16 bits."""

    def __init__(self, conv: nn.Conv2d, code: Code, paired: bool) -> None:
        super().__init__()
        weight = conv.weight.detach().float()
        self.code, self.filters, self.size = code, len(weight), conv.kernel_size
        self.layout: Any = (conv.stride, conv.padding, conv.dilation, conv.groups)
        steps = _steps(weight, paired)
        whole = _rounded(weight / steps.view(-1, 1, 1, 1)).clamp(-127, 127).to(torch.int8)
        bias = None if conv.bias is None else conv.bias.detach().float()
        self.whole, self.terms = whole, (steps, torch.zeros_like(steps, dtype=torch.long), bias)
        self.packed: tuple[torch.Size, Tensor] | None = None

    def output_shape(self, shape: torch.Size) -> torch.Size:
        sides = zip(shape[2:], self.size, *self.layout[:3], strict=True)
        sizes = [
            (n + 2 * pad - gap * (k - 1) - 1) // stride + 1 for n, k, stride, pad, gap in sides
        ]
        return torch.Size([shape[0], self.filters, *sizes])

    def forward(self, inputs: Tensor | Deferred) -> Deferred:
        if isinstance(inputs, Deferred):
            return Deferred(self, inputs.bytes(self.code))
        return Deferred(self, self.code.encode(inputs))

    def run(
        self, inputs: Tensor, code: Code | None, relu: bool, addend: Tensor | None, own: Code | None
    ) -> Tensor:
        """Gives bytes in `code`, or floats. The `addend` is of that kind, in its `own` code."""
        packed = self.packed
        if packed is None or packed[0] != inputs.shape:  # the best layout depends on the size
            weights = (self.whole, self.terms[0], *self.code, *self.layout, inputs.shape)
            packed = self.packed = inputs.shape, torch.ops.onednn.qconv_prepack(*weights)
        steps, zeros, bias = self.terms
        operands = (inputs, *self.code, packed[1], steps, zeros)
        rest = (bias, *self.layout, *(code or Code()), None if code else torch.float32)
        after: Any = ("relu" if relu else "none", [], "")
        convolve = torch.ops.onednn.qconv2d_pointwise
        if addend is None:
            return convolve.default(*operands, *rest, *after)
        total = addend.clone(memory_format=torch.channels_last)  # which is summed in place
        return convolve.binary(*operands, total, *rest, *(own or Code()), "sum", None, *after)


def available(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


@cache
def _pairs_overflow() -> bool:
    conv = nn.Conv2d(64, 16, 1, bias=False, device="meta")
    conv.weight = nn.Parameter(torch.ones(16, 64, 1, 1))
    found = Int8Conv(conv, Code(), False)(torch.full((1, 64, 8, 8), 255.0)).float()
    return not (found > 0.99 * 64 * 255).all()


def quantise(model: nn.Module, ranges: Mapping[str, Sequence[float]]) -> None:
    """Replace the convolutions that have a range. Their norms must have been folded."""
    for name, conv in list(model.named_modules()):
        if name in ranges and isinstance(conv, nn.Conv2d):
            code = Code.spanning(*ranges[name])
            model.set_submodule(name, Int8Conv(conv, code, _pairs_overflow()))


@torch.no_grad()
def calibrate(model: nn.Module, run: Callable[[], Any]) -> Ranges:
    """For each plain convolution, a range that holds its inputs in a usual frame of `run`."""
    seen: dict[str, list[Tensor]] = defaultdict(list)

    def note(name: str, _conv: nn.Module, inputs: tuple[Tensor]) -> None:
        seen[name].append(torch.stack(inputs[0].aminmax()))

    with ExitStack() as hooks:
        for name, conv in model.named_modules():
            if type(conv) is nn.Conv2d and conv.padding_mode == "zeros" and conv.padding != "same":
                hooks.enter_context(conv.register_forward_pre_hook(partial(note, name)))
        run()
    usual = {name: (HEADROOM * torch.stack(x).mean(0)).tolist() for name, x in seen.items()}
    return {
        name: (round(min(low, 0), 4), round(max(high, 0), 4)) for name, (low, high) in usual.items()
    }


def leave_a_core(model: nn.Module) -> None:
    """For a process that streams: such a network takes no longer than the work beside it."""
    if any(isinstance(module, Int8Conv) for module in model.modules()):
        torch.set_num_threads(max(torch.get_num_threads() - 1, 1))
