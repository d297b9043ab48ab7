"""What a neck is."""

from abc import abstractmethod
from collections.abc import Sequence

from mmengine.model import BaseModule
from torch import Tensor

from mmgvps.structures.flow import Direction


class Neck(BaseModule):
    """Adds what the previous frame showed to the pyramid."""

    @staticmethod
    @abstractmethod
    def summarise(pyramid: Sequence[Tensor]) -> Tensor:
        """All that the next frame needs of this one, [B, C, h, w] at P2's size."""

    @abstractmethod
    def forward(
        self,
        pyramid: Sequence[Tensor],
        previous: Tensor | None,
        flow: Tensor,
        direction: Direction,
        first: Tensor | None = None,
    ) -> tuple[tuple[Tensor, ...], Tensor]:
        """Give the fused pyramid and this frame's summary.

        Args:
            previous: The previous frame's summary. None pairs the frame with itself.
            flow: [B, 2, H, W] in pixels, at the padded input's size.
            first: A true value has the effect of `previous=None`, in an exported graph.
        """
