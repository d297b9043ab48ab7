"""The whole method: backbone, temporal fusion, head and tracker."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from mmdet.structures import DetDataSample
from mmengine.optim import OptimWrapper
from torch import Tensor

from mmgvps.errors import InputError
from mmgvps.io.classes import Classes
from mmgvps.models.heads.base import Head
from mmgvps.models.layers.building import Config, build, build_as, pad_stack, upload
from mmgvps.models.segmentors.online import OnlineSegmentor
from mmgvps.models.segmentors.stream import Stream
from mmgvps.registry import MODELS
from mmgvps.structures.flow import Direction
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.segmentation import Segmentation
from mmgvps.structures.tokens import TOKEN_STRIDE

Network = Callable[..., dict[str, Tensor]]
_TRACKER = "tracker_"  # before the names of its outputs


@MODELS.register_module()
class GVPS(OnlineSegmentor):
    """Geometry-aided video panoptic segmentation.

    Args:
        neck: Temporal fusion, or None.
        previous_gradient: Train through the previous frame too. False saves memory and time.
        loss_imitation: Makes the pyramid predict a ViT's tokens.
        options: The other arguments of `OnlineSegmentor`.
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
        loss_imitation: Config | None = None,
        **options: Any,
    ) -> None:
        super().__init__(classes, data_preprocessor, tracker, **options)
        self.backbone = build(backbone)
        self.neck = build(neck) if neck else None
        self.head = build_as(Head, head, classes=self.label_space)
        self.previous_gradient = previous_gradient
        self.loss_imitation = build(loss_imitation) if loss_imitation else None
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
        return {f"head.{key}": names for key, names in self.head.class_rows(space).items()}

    def loss(
        self, inputs: Tensor, previous: Tensor | None, samples: Sequence[DetDataSample]
    ) -> dict[str, Tensor]:
        pyramid, losses = self.backbone(inputs, *_batch_tokens(samples, inputs)), {}
        if self.loss_imitation is not None:
            losses["loss_imitation"] = self.loss_imitation(pyramid, inputs)
        if self.neck is not None:
            if previous is None or any(s.position and s.frame.flow is None for s in samples):
                raise InputError("temporal fusion trains on LoadClip(previous=True, flow=True)")
            with torch.set_grad_enabled(self.previous_gradient):
                summary = self.neck.summarise(self.backbone(previous))
            pyramid, _ = self.neck(pyramid, summary, *_batch_flow(samples, inputs))
        return losses | self.head.loss(pyramid, samples) | self.tracker.loss(pyramid, samples)

    def train_step(self, data: Any, optim_wrapper: OptimWrapper) -> dict[str, Tensor]:
        """The losses come to the host together, where the log would wait for each."""
        losses = super().train_step(data, optim_wrapper)
        return dict(zip(losses, torch.stack([*losses.values()]).detach().cpu(), strict=True))

    def network(
        self,
        image: Tensor,
        previous: Tensor | None = None,
        flow: Tensor | None = None,
        direction: Direction = "backward",
        first: Tensor | None = None,
    ) -> dict[str, Tensor]:
        """The head's proposals for a frame, the tracker's features, and with fusion a `summary`.

        No shape depends on the content and nothing waits for the host, so this can be compiled,
        replayed as a CUDA graph or exported. See the neck for the arguments.
        """
        pyramid, more = self.backbone(image), {}
        if self.neck is not None:
            pyramid, more["summary"] = self.neck(pyramid, previous, flow, direction, first)
        more |= {_TRACKER + key: value for key, value in self.tracker.describe(pyramid).items()}
        return self.head.propose(pyramid) | more

    def look_ahead(self, inputs: Tensor, sample: DetDataSample) -> None:
        if self.neck is None and inputs.is_cpu:  # a CUDA graph has one set of outputs
            sample.proposed = (self.runtime or self.network)(inputs)

    def segment(self, inputs: Tensor, sample: DetDataSample, stream: Stream) -> Segmentation:
        temporal = () if self.neck is None else (stream.summary, *_batch_flow([sample], inputs))
        proposals = sample.pop("proposed", None) or (self.runtime or self.network)(
            inputs, *temporal
        )
        stream.summary = proposals.pop("summary", None)
        own = [key for key in proposals if key.startswith(_TRACKER)]
        features = {key.removeprefix(_TRACKER): proposals.pop(key) for key in own}
        proposals = self.head.recall(proposals, sample.frame, stream.past)
        return replace(self.head.decode(proposals, sample.img_shape), features=features)


def _batch_tokens(samples: Sequence[DetDataSample], inputs: Tensor) -> tuple[Tensor, ...]:
    """Channels-last [B, C, h, w] beside `inputs`, or nothing unless all samples have them."""
    if not all("tokens" in sample for sample in samples):
        return ()
    grid = [side // TOKEN_STRIDE for side in inputs.shape[2:]]
    batch = inputs.new_zeros(len(samples), *grid, samples[0].tokens.shape[2])
    for slot, sample in zip(batch, samples, strict=True):
        slot[: len(sample.tokens), : sample.tokens.shape[1]] = upload(sample.tokens, batch.device)
    return (batch.permute(0, 3, 1, 2),)


def _batch_flow(samples: Sequence[DetDataSample], inputs: Tensor) -> tuple[Tensor, Direction]:
    """[B, 2, H, W] beside `inputs`, with zeros for first frames, and its direction."""
    flows = [sample.frame.flow for sample in samples]
    directions = {flow.direction for flow in flows if flow} or {"backward"}
    if len(directions) > 1:
        raise InputError("a batch mixes forward and backward flow")
    fields = [
        upload(torch.from_numpy(flow.vectors), inputs.device).permute(2, 0, 1)
        if flow
        else torch.zeros(2, 1, 1, device=inputs.device)
        for flow in flows
    ]
    return pad_stack(fields, inputs.shape[-2:], 0), directions.pop()
