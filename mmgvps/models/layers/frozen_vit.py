"""A pretrained ViT that never learns, and whose weights no checkpoint of ours holds."""

from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmgvps.errors import InputError
from mmgvps.models.layers.transformers import attend
from mmgvps.structures.tokens import TOKEN_STRIDE

DEPTHS = (0.5, 0.75, 1.0)  # the layers that are read, as shares of all


class FrozenViT(nn.Module):
    """Gives three layers side by side, as `channels` at stride 16.

    Args:
        name: A plain ViT of timm's, such as DINOv2. It is fetched from the hub on first use.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        if name.partition(".")[0] not in timm.list_models(module="vision_transformer"):
            raise InputError(f"{name} is not among timm's plain ViTs")
        try:
            network: Any = timm.create_model(name, pretrained=True, dynamic_img_size=True)
        except OSError as error:
            raise InputError(
                f"{name}: could not be fetched; where there is a network, run "
                f"hf download timm/{name} and copy the Hugging Face cache here"
            ) from error
        self.network = network.requires_grad_(False)
        for block in network.blocks:
            block.attn = _Attention(block.attn)
        self.layers = [round(depth * len(network.blocks)) - 1 for depth in DEPTHS]
        self.channels: int = len(DEPTHS) * network.embed_dim
        self.register_state_dict_post_hook(_leave_out)

    @torch.no_grad()
    def forward(self, images: Tensor) -> Tensor:
        """Of RGB [B, 3, H, W] with ImageNet's normalisation."""
        patch = self.network.patch_embed.patch_size[0]
        size = [side // TOKEN_STRIDE * patch for side in images.shape[2:]]
        images = F.interpolate(images, size, mode="bilinear").to(self.network.norm.weight.dtype)
        options = {"norm": True, "output_fmt": "NLC", "intermediates_only": True}
        layers = self.network.forward_intermediates(images, self.layers, **options)
        return torch.cat(layers, 2).unflatten(1, [n // patch for n in size]).permute(0, 3, 1, 2)


def _leave_out(_module: nn.Module, weights: dict[str, Tensor], prefix: str, _metadata: Any) -> None:
    for key in [key for key in weights if key.startswith(prefix)]:
        del weights[key]


class _Attention(nn.Module):
    def __init__(self, plain: Any) -> None:
        super().__init__()
        self.qkv, self.proj, self.heads = plain.qkv, plain.proj, plain.num_heads
        self.q_norm, self.k_norm, self.norm = plain.q_norm, plain.k_norm, plain.norm

    def forward(self, tokens: Tensor, **_unmasked: Any) -> Tensor:
        query, key, value = (
            self.qkv(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        )
        mixed = attend(self.q_norm(query), self.k_norm(key), value, None, None)
        return self.proj(self.norm(mixed.transpose(1, 2).flatten(2)))
