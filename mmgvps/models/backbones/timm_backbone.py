"""Any timm network as an encoder."""

from collections.abc import Sequence
from typing import Any

import timm
import torch.nn.functional as F
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmgvps.errors import InputError
from mmgvps.models.layers.building import MASK_STRIDE, Config
from mmgvps.registry import MODELS

# What a family needs to take images of any size, by its module in timm.
_ANY_SIZE: dict[str, dict[str, Any]] = {
    **{name: {"dynamic_img_size": True} for name in ("vision_transformer", "deit", "eva")},
    **{name: {"strict_img_size": False} for name in ("swin_transformer", "swin_transformer_v2")},
}


@MODELS.register_module()
class TimmBackbone(BaseModule):
    """The features of a timm model at strides 4, 8, 16 and 32, which have `channels`.

    Of a network with one scale, such as a plain ViT, four evenly spread layers are projected to
    `pyramid_channels` and resized to those strides.

    Args:
        pretrained: Start from timm's weights. They are fetched when training starts, so loading a
            checkpoint needs no network. One input channel takes the summed RGB filters.
        frozen: Names of submodules that do not learn, such as `conv1` or `blocks.0`, or True.
        norm_eval: Keep the statistics of every batch norm fixed.
        float32: Names of submodules that tuning leaves in full precision. Narrow first layers lose
            the most by rounding.
    """

    def __init__(
        self,
        name: str,
        in_channels: int = 3,
        pretrained: bool = True,
        frozen: Sequence[str] | bool = (),
        norm_eval: bool = False,
        float32: Sequence[str] = (),
        pyramid_channels: int = 128,
        init_cfg: Config | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.name, self.in_channels, self.pretrained = name, in_channels, pretrained
        self.frozen = ("",) * frozen if isinstance(frozen, bool) else tuple(frozen)
        self.norm_eval, self.float32, self.layers = norm_eval, tuple(float32), [-4, -3, -2, -1]
        self.network = self._create(pretrained=False)
        self.projections, strides = None, self.network.feature_info.reduction()
        self.channels = self.network.feature_info.channels()
        if len(set(strides)) == 1:
            self.layers = [len(self.network.feature_info) * n // 4 - 1 for n in (1, 2, 3, 4)]
            self.network, self.patch = self._create(pretrained=False), strides[0]
            self.projections = nn.ModuleList(
                nn.Sequential(nn.GroupNorm(1, width), nn.Conv2d(width, pyramid_channels, 1))
                for width in self.channels
            )
            self.channels = [pyramid_channels] * 4
        if unknown := {*self.frozen, *self.float32} - dict(self.network.named_modules()).keys():
            raise InputError(f"{name} has no {sorted(unknown)}; set `frozen` and `float32` for it")
        for part in self.frozen:
            self.network.get_submodule(part).requires_grad_(False)

    def _create(self, pretrained: bool) -> Any:
        family = timm.models.model_entrypoint(self.name.partition(".")[0]).__module__
        return timm.create_model(
            self.name,
            pretrained=pretrained,
            in_chans=self.in_channels,
            features_only=True,
            out_indices=self.layers,
            **_ANY_SIZE.get(family.rpartition(".")[2], {}),
        )

    def init_weights(self) -> None:
        if self.pretrained and not self.init_cfg:
            self.network.load_state_dict(self._create(pretrained=True).state_dict())
        super().init_weights()

    def train(self, mode: bool = True) -> "TimmBackbone":
        super().train(mode)
        for part in self.frozen:
            self.network.get_submodule(part).eval()
        for module in self.network.modules():
            if self.norm_eval and isinstance(module, nn.BatchNorm2d):
                module.eval()
        return self

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        if self.projections is None:
            last = getattr(self.network, "output_fmt", None) == "NHWC"
            return tuple(x.permute(0, 3, 1, 2) if last else x for x in self.network(images))
        # Resized to whole patches, since padding would shift the levels against the image.
        size = images.shape[2:]
        whole = F.interpolate(images, [n // self.patch * self.patch for n in size], mode="bilinear")
        return tuple(
            F.interpolate(project(x), [n // (MASK_STRIDE << i) for n in size], mode="bilinear")
            for i, (x, project) in enumerate(
                zip(self.network(whole), self.projections, strict=True)
            )
        )
