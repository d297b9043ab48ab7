"""The one trained part of the teacher: class logits from frozen features."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from mmgvps.errors import InputError
from mmgvps.io.files import blaming, write_bytes
from mmgvps.structures.label_space import LabelSpace

FORMAT = 1
STREET = Path(__file__).parent / "street.safetensors"
WIDTHS = (32, 64, 128)  # at strides 4, 8 and 16


def _unit(inputs: int, outputs: int, size: int) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, size, padding=size // 2)
    return nn.Sequential(conv, nn.GroupNorm(8, outputs), nn.GELU())


class Decoder(nn.Module):
    """Carries DINOv2's features down SAM's levels to stride 4.

    Args:
        channels: Of each of the `Encoder`'s outputs.
        about: What it was trained on: the names of its `backbone` and `segmenter`, and its `data`.
    """

    def __init__(
        self, space: LabelSpace, channels: Sequence[int], about: Mapping[str, Any]
    ) -> None:
        super().__init__()
        self.space, self.channels, self.about = space, list(channels), dict(about)
        self.meaning = nn.Sequential(nn.Dropout2d(0.2), _unit(channels[3], 256, 1))
        self.top_down = nn.ModuleList(
            nn.Conv2d(above, own, 1) for own, above in zip(WIDTHS, (*WIDTHS[1:], 256), strict=True)
        )
        self.lateral = nn.ModuleList(_unit(c, w, 1) for c, w in zip(channels, WIDTHS, strict=False))
        self.mix = nn.ModuleList(_unit(width, width, 3) for width in WIDTHS)
        self.coarse, self.fine = (nn.Conv2d(width, len(space), 1) for width in (256, WIDTHS[0]))
        self.to(memory_format=torch.channels_last)

    def forward(self, features: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Logits [1, classes, h, w] at stride 4, and those that DINOv2 alone gives."""
        merged = self.meaning(features[3])
        coarse = self.coarse(merged)
        for i in (2, 1, 0):
            above = F.interpolate(self.top_down[i](merged), features[i].shape[2:], mode="bilinear")
            merged = above + self.mix[i](above + self.lateral[i](features[i]))
        base = F.interpolate(coarse, merged.shape[2:], mode="bilinear")
        return (base + self.fine(merged)).float(), coarse.float()


def write_decoder(path: Path, decoder: Decoder) -> None:
    header = {"format": FORMAT, "classes": decoder.space.to_records()}
    header |= {"channels": decoder.channels, "about": decoder.about}
    weights = {key: value.half().contiguous() for key, value in decoder.state_dict().items()}
    write_bytes(path, save(weights, {"mmgvps-decoder": json.dumps(header)}))


def read_decoder(path: Path) -> Decoder:
    with blaming(path, SafetensorError, RuntimeError, KeyError, TypeError, IndexError):
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("mmgvps-decoder", "null"))
        if not header:
            raise InputError("is not a decoder that mmgvps fit-decoder wrote")
        if header["format"] > FORMAT:
            raise InputError(f"has format {header['format']}, which needs a newer mmgvps")
        space = LabelSpace.from_records(header["classes"])
        decoder = Decoder(space, header["channels"], header["about"])
        decoder.load_state_dict(load_file(path))
        if not {"backbone", "segmenter"} <= decoder.about.keys():
            raise InputError("does not name the networks that it was trained on")
        decoder.about["name"] = path.name
    return decoder.eval().requires_grad_(False)
