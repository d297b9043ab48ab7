"""Any timm network as an encoder."""

from collections.abc import Sequence

import timm
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmgvps.registry import MODELS


@MODELS.register_module()
class TimmBackbone(BaseModule):
    """The features of a timm model at strides 4, 8, 16 and 32.

    Args:
        pretrained: Start from timm's ImageNet weights. They are fetched when training starts, so
            loading a checkpoint needs no network. One input channel takes the summed RGB filters.
        frozen: Names of submodules that do not learn, such as `conv1` or `blocks.0`.
        norm_eval: Keep the statistics of every batch norm fixed.
        float32: Names of submodules that tuning leaves in full precision. Narrow first layers lose
            the most by rounding.
    """

    def __init__(
        self,
        name: str,
        in_channels: int = 3,
        pretrained: bool = True,
        frozen: Sequence[str] = (),
        norm_eval: bool = False,
        float32: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.name, self.in_channels, self.pretrained = name, in_channels, pretrained
        self.frozen, self.norm_eval, self.float32 = tuple(frozen), norm_eval, tuple(float32)
        self.network = self._create(pretrained=False)
        for part in self.frozen:
            self.network.get_submodule(part).requires_grad_(False)

    def _create(self, pretrained: bool) -> nn.Module:
        return timm.create_model(
            self.name,
            pretrained=pretrained,
            in_chans=self.in_channels,
            features_only=True,
            out_indices=(-4, -3, -2, -1),
        )

    def init_weights(self) -> None:
        if self.pretrained:
            self.network.load_state_dict(self._create(pretrained=True).state_dict())

    def train(self, mode: bool = True) -> "TimmBackbone":
        super().train(mode)
        for part in self.frozen:
            self.network.get_submodule(part).eval()
        for module in self.network.modules():
            if self.norm_eval and isinstance(module, nn.BatchNorm2d):
                module.eval()
        return self

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.network(images))
