"""From a batch of packed clips to normalised, padded tensors on the model's device."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import torch
from mmengine.model import BaseDataPreprocessor
from torch import Tensor

from mmgvps.errors import InputError
from mmgvps.registry import MODELS


@MODELS.register_module()
class ClipPreprocessor(BaseDataPreprocessor):
    """Gives `inputs` and `previous`: channels-last [B, 3 or 4, H, W], RGB and then depth.

    `previous` is None unless every sample has the previous frame.

    Args:
        depth_stats: Mean and standard deviation of depth in metres, with unknown depth counted as
            0. "prepared" takes those that `mmgvps prepare` found for the training data. Either way
            they are saved with the weights. None is for a model that takes no depth.
        max_depth: Greater depths enter the network as unknown.
        size_divisor: The bottom and right are padded with 0 to a multiple of this.
    """

    def __init__(
        self,
        mean: Sequence[float] = (123.675, 116.28, 103.53),
        std: Sequence[float] = (58.395, 57.12, 57.375),
        depth_stats: tuple[float, float] | Literal["prepared"] | None = None,
        max_depth: float = 500.0,
        size_divisor: int = 32,
    ) -> None:
        super().__init__(non_blocking=True)
        self.depth_stats, self.max_depth, self.size_divisor = depth_stats, max_depth, size_divisor
        self.register_buffer("mean", torch.tensor(mean), persistent=False)
        self.register_buffer("std", torch.tensor(std), persistent=False)
        if depth_stats:
            known = (0, 1) if depth_stats == "prepared" else depth_stats
            self.register_buffer("depth_norm", torch.tensor(known, dtype=torch.float32))

    def adopt_statistics(self, metainfo: Mapping[str, Any]) -> None:
        """Take the training data's depth statistics, if the config asks for them."""
        if self.depth_stats == "prepared":
            if not metainfo.get("depth_stats"):
                raise InputError("the training data has no depth statistics; run mmgvps prepare")
            self.depth_norm.copy_(torch.tensor(metainfo["depth_stats"]))

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        inputs = data["inputs"]
        previous = None
        if all(image is not None for image in inputs.get("prev_img", [None])):
            previous = self._stack(inputs["prev_img"], inputs["prev_depth"])
        return {
            "inputs": self._stack(inputs["img"], inputs["depth"]),
            "previous": previous,
            "data_samples": data["data_samples"],
        }

    def _stack(self, images: list[Tensor], depths: list[Tensor | None]) -> Tensor:
        height, width = (
            math.ceil(max(image.shape[axis] for image in images) / self.size_divisor)
            * self.size_divisor
            for axis in (0, 1)
        )
        channels = 4 if self.depth_stats else 3
        batch = torch.zeros(len(images), height, width, channels, device=self.device)
        for slot, image, depth in zip(batch, images, depths, strict=True):
            slot = slot[: image.shape[0], : image.shape[1]]
            slot[..., :3] = (self.cast_data(image).flip(2) - self.mean) / self.std
            if self.depth_stats:
                if depth is None:
                    raise InputError(
                        "this model needs depth: give a right view with its calibration, or depth"
                    )
                metres, (mean, std) = self.cast_data(depth), self.depth_norm
                slot[..., 3] = (metres * (metres <= self.max_depth) - mean) / std
        return batch.permute(0, 3, 1, 2)
