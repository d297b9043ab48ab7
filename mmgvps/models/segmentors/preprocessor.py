"""From a batch of packed clips to normalised, padded tensors on the model's device."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import cv2
import torch
from mmengine.model import BaseDataPreprocessor
from torch import Tensor

from mmgvps.datasets.parcel import Parcel
from mmgvps.errors import InputError
from mmgvps.models.layers.building import upload
from mmgvps.registry import MODELS


@MODELS.register_module()
class ClipPreprocessor(BaseDataPreprocessor):
    """Gives `inputs` and `previous`: channels-last [B, 3 or 4, H, W], RGB and then depth.

    `previous` is None unless every sample has the previous frame.

    Args:
        depth_stats: Mean and standard deviation of depth in metres, with unknown depth counted as
            0. "prepared" takes those that `mmgvps prepare` found for the training data. Either way
            they are saved with the weights. None is for a model that takes no depth.
        to_rgb: False keeps BGR, which converted detectron2 weights expect.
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
        to_rgb: bool = True,
    ) -> None:
        super().__init__()
        self.depth_stats, self.max_depth, self.size_divisor = depth_stats, max_depth, size_divisor
        self.to_rgb = to_rgb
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

    def forward(self, data: dict[str, Any] | Parcel, training: bool = False) -> dict[str, Any]:
        data = data.open() if isinstance(data, Parcel) else data
        inputs, samples = data["inputs"], data["data_samples"]
        current, previous = self._stack(inputs["img"], inputs["depth"]), None
        if all(image is not None for image in inputs.get("prev_img", [None])):
            moved = any(sample.position for sample in samples)
            previous = self._stack(inputs["prev_img"], inputs["prev_depth"]) if moved else current
        return {"inputs": current, "previous": previous, "data_samples": samples}

    def _stack(self, images: list[Tensor], depths: list[Tensor | None]) -> Tensor:
        height, width = (
            math.ceil(max(image.shape[axis] for image in images) / self.size_divisor)
            * self.size_divisor
            for axis in (0, 1)
        )
        channels = 4 if self.depth_stats else 3
        batch = torch.empty(len(images), height, width, channels, device=self.device)
        # Along whole rows, because an innermost axis of three is not vectorised.
        means, stds = self.mean.repeat(width), self.std.repeat(width)
        for slot, image, depth in zip(batch, images, depths, strict=True):
            rows, columns = image.shape[:2]
            if (rows, columns) != (height, width):
                slot[rows:], slot[:rows, columns:] = 0, 0
            slot = slot[:rows, :columns]
            colours = (_as_rgb if self.to_rgb else upload)(image, batch.device).flatten(1).float()
            colours.sub_(means[: 3 * columns]).div_(stds[: 3 * columns])
            slot[..., :3] = colours.view(rows, columns, 3)
            if self.depth_stats:
                if depth is None:
                    raise InputError(
                        "this model needs depth: give a right view with its calibration, or depth"
                    )
                metres, (mean, std) = upload(depth, batch.device), self.depth_norm
                slot[..., 3] = (metres * (metres <= self.max_depth) - mean) / std
        return batch.permute(0, 3, 1, 2)


def _as_rgb(image: Tensor, device: torch.device) -> Tensor:
    if device.type == "cpu":  # where torch is slow to reverse the last axis
        image = torch.from_numpy(cv2.cvtColor(image.numpy(), cv2.COLOR_BGR2RGB))
        return upload(image, device)
    return upload(image, device).flip(2)
