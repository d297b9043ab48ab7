"""The whole method: backbone, temporal fusion, head and tracker."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from mmdet.structures import DetDataSample
from torch import Tensor

from mmgvps.errors import InputError
from mmgvps.io.classes import Classes
from mmgvps.models.heads.decoding import Segmentation
from mmgvps.models.heads.layers import build
from mmgvps.models.heads.targets import pad_stack
from mmgvps.models.segmentors.online import Config, OnlineSegmentor, Stream
from mmgvps.models.segmentors.preprocessor import upload
from mmgvps.registry import MODELS
from mmgvps.structures.flow import Direction
from mmgvps.structures.label_space import LabelSpace

Network = Callable[..., dict[str, Tensor]]


@MODELS.register_module()
class GVPS(OnlineSegmentor):
    """Geometry-aided video panoptic segmentation.

    Args:
        neck: Temporal fusion, or None.
        previous_gradient: Train through the previous frame too. False saves memory and time.
    """

    runtime: Network | None = None  # a faster or exported form of `network`

    def __init__(
        self,
        classes: Classes,
        data_preprocessor: Config,
        backbone: Config,
        head: Config,
        tracker: Config,
        neck: Config | None = None,
        previous_gradient: bool = True,
    ) -> None:
        super().__init__(classes, data_preprocessor, tracker)
        self.backbone = build(backbone)
        self.neck = build(neck) if neck else None
        self.head = build(head, classes=self.label_space)
        self.previous_gradient = previous_gradient
        self.to(memory_format=torch.channels_last)

    def forward(  # type: ignore[override]
        self,
        inputs: Tensor,
        data_samples: Sequence[DetDataSample] = (),
        mode: str = "tensor",
        previous: Tensor | None = None,
    ) -> Any:
        if mode == "loss":
            return self.loss(inputs, previous, data_samples)
        if mode == "predict":
            return self.predict(inputs, data_samples)
        if mode == "tensor":
            return self.head(self.backbone(inputs))
        raise InputError(f"the mode is loss, predict or tensor, not {mode!r}")

    def class_rows(self, space: LabelSpace) -> dict[str, list[str]]:
        """See the head's. It is empty for a head that does not state them."""
        rows = self.head.class_rows(space) if hasattr(self.head, "class_rows") else {}
        return {f"head.{key}": names for key, names in rows.items()}

    def loss(
        self, inputs: Tensor, previous: Tensor | None, samples: Sequence[DetDataSample]
    ) -> dict[str, Tensor]:
        pyramid = self.backbone(inputs)
        if self.neck is not None:
            if previous is None or any(s.position and "flow" not in s for s in samples):
                raise InputError("temporal fusion trains on LoadClip(previous=True, flow=True)")
            with torch.set_grad_enabled(self.previous_gradient):
                summary = self.neck.summarise(self.backbone(previous))
            pyramid, _ = self.neck(pyramid, summary, *_batch_flow(samples, inputs))
        return self.head.loss(pyramid, samples)

    def network(
        self,
        image: Tensor,
        previous: Tensor | None = None,
        flow: Tensor | None = None,
        direction: Direction = "backward",
        first: Tensor | None = None,
    ) -> dict[str, Tensor]:
        """The head's proposals for one frame and, with fusion, its `summary` for the next.

        No shape depends on the content and nothing waits for the host, so this can be compiled,
        replayed as a CUDA graph or exported. See the neck for the arguments.
        """
        pyramid = self.backbone(image)
        if self.neck is None:
            return self.head.propose(pyramid)
        pyramid, summary = self.neck(pyramid, previous, flow, direction, first)
        return self.head.propose(pyramid) | {"summary": summary}

    def segment(self, inputs: Tensor, sample: DetDataSample, stream: Stream) -> Segmentation:
        temporal = () if self.neck is None else (stream.summary, *_batch_flow([sample], inputs))
        proposals = (self.runtime or self.network)(inputs, *temporal)
        stream.summary = proposals.pop("summary", None)
        return self.head.decode(proposals, sample.img_shape)


def _batch_flow(samples: Sequence[DetDataSample], inputs: Tensor) -> tuple[Tensor, Direction]:
    """[B, 2, H, W] beside `inputs`, with zeros for first frames, and its direction."""
    directions = {sample.flow.direction for sample in samples if "flow" in sample} or {"backward"}
    if len(directions) > 1:
        raise InputError("a batch mixes forward and backward flow")
    fields = [
        upload(torch.from_numpy(sample.flow.vectors), inputs.device).permute(2, 0, 1)
        if "flow" in sample
        else torch.zeros(2, 1, 1, device=inputs.device)
        for sample in samples
    ]
    return pad_stack(fields, inputs.shape[-2:], 0), directions.pop()
