"""What a head is."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from mmdet.structures import DetDataSample
from mmengine.model import BaseModule
from torch import Tensor

from mmgvps.structures.frame import Frame
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.segmentation import Segmentation

Past = dict[str, Any]  # tensors and arrays


class Head(BaseModule):
    """Segments one frame from its pyramid: [B, C, h, w] at strides 4, 8, 16 and so on.

    Its constructor gets the model's `LabelSpace` as `classes`.
    """

    @abstractmethod
    def loss(
        self, pyramid: Sequence[Tensor], samples: Sequence[DetDataSample]
    ) -> dict[str, Tensor]:
        """Scalars whose names start with `loss`. `targets.make_targets` reads the samples."""

    @abstractmethod
    def propose(self, pyramid: Sequence[Tensor]) -> dict[str, Tensor]:
        """All that `decode` needs of one image.

        It is compiled and exported, so no shape may depend on the content, and no value be read.
        """

    @abstractmethod
    def decode(self, proposals: dict[str, Tensor], shape: tuple[int, int]) -> Segmentation:
        """Segment the image, whose unpadded size is `shape`. It may use no weights."""

    def recall(self, proposals: dict[str, Tensor], frame: Frame, past: Past) -> dict[str, Tensor]:
        """The proposals as `decode` gets them, for a head that lets earlier frames weigh on them.

        It may change `past`, which is empty at the start of a scene and must stay bounded.
        """
        return proposals

    def find_down_to(self, score: float) -> None:
        """Have `decode` keep the things from this score on, if it drops weak ones."""

    def class_rows(self, space: LabelSpace) -> dict[str, list[str]]:
        """For each weight that has a row per class, what its rows would stand for with `space`.

        A fine-tune on other classes keeps the rows whose names it finds again.
        """
        return {}
