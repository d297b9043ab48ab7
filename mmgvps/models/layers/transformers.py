"""Faster forms of a transformer's layers, for bfloat16 on a CPU."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def attend(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scale: float | None
) -> Tensor:
    """Of [B, heads, N, C]. On a CPU, torch's fused form computes in float32, in twice the time."""
    if not query.is_cpu or query.dtype != torch.bfloat16 or mask is not None:
        return F.scaled_dot_product_attention(query, key, value, mask, scale=scale)
    scaled = query * (scale or query.shape[-1] ** -0.5)
    # In groups of heads whose scores stay in the cache.
    group = max(2**21 // (query.shape[2] * key.shape[2]), 1)
    parts = zip(*(x.flatten(0, 1).split(group) for x in (scaled, key, value)), strict=True)
    return torch.cat([(q @ k.mT).softmax(-1) @ v for q, k, v in parts]).view_as(query)


class _AsConvolution(nn.Module):
    """A linear layer on many tokens. On a CPU, oneDNN's 1x1 convolution is a fifth faster."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias

    def forward(self, tokens: Tensor) -> Tensor:
        pixels = tokens.reshape(1, 1, -1, tokens.shape[-1]).permute(0, 3, 1, 2)
        pixels = F.conv2d(pixels, self.weight[..., None, None], self.bias)
        return pixels.permute(0, 2, 3, 1).reshape(*tokens.shape[:-1], -1)


def tune_encoder(encoder: nn.Module, dtype: torch.dtype) -> None:
    for name, module in list(encoder.to(dtype).named_modules()):
        if isinstance(module, nn.Linear) and module.weight.is_cpu and dtype == torch.bfloat16:
            encoder.set_submodule(name, _AsConvolution(module))
