"""The whole method: backbone, temporal fusion, head and tracker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmengine.model import BaseModel
from torch import Tensor

from mmgvps.errors import InputError
from mmgvps.io.classes import Classes, load_classes
from mmgvps.models.heads.layers import build
from mmgvps.models.heads.targets import pad_stack
from mmgvps.registry import MODELS
from mmgvps.structures.flow import Direction
from mmgvps.structures.panoptic import Runs, segments_of

Config = Mapping[str, Any]


@dataclass
class Stream:
    """All that survives from one frame of a video to the next."""

    tracker: Any
    summary: Tensor | None = None  # of the previous pyramid, for temporal fusion


@MODELS.register_module()
class GVPS(BaseModel):
    """Geometry-aided video panoptic segmentation.

    Args:
        classes: A label space's name, a JSON file or a list of COCO category records.
        neck: Temporal fusion, or None.
        previous_gradient: Train through the previous frame too. False saves memory and time.
    """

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
        super().__init__(build(data_preprocessor))
        self.label_space = load_classes(classes)
        self.backbone = build(backbone)
        self.neck = build(neck) if neck else None
        self.head = build(head, classes=self.label_space)
        self.tracker_config, self.previous_gradient = tracker, previous_gradient
        self.to(memory_format=torch.channels_last)
        self._stream = self.new_stream()
        self._expected: tuple[str, int] | None = None

    def new_stream(self) -> Stream:
        return Stream(build(self.tracker_config))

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
            return [self._predict(inputs[i : i + 1], s) for i, s in enumerate(data_samples)]
        return self.head(self.backbone(inputs))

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

    def step(self, inputs: Tensor, sample: DetDataSample, stream: Stream) -> DetDataSample:
        """Segment the next frame [1, C, H, W] of the video that `stream` follows.

        The sample gains `prediction`, segments as `Runs` at the frame's original size, and
        `pred_instances`, with the arrays `ids`, `labels` (class indices), `scores` and `kernels`.
        """
        pyramid = self.backbone(inputs)
        if self.neck is not None:
            flow = _batch_flow([sample], inputs)
            pyramid, stream.summary = self.neck(pyramid, stream.summary, *flow)
        (found,) = self.head.predict(pyramid, [sample])
        found.things.ids = stream.tracker.update(found.instances, found.things, sample.get("flow"))

        codes = found.instances << 8 | found.classes
        if sample.ori_shape != sample.img_shape:
            codes = cv2.resize(codes, sample.ori_shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        ids = np.append(0, found.things.ids)
        sample.prediction = Runs.of(codes).map(
            lambda code: segments_of(self.label_space.ids[code & 255], ids[code >> 8])
        )
        sample.pred_instances = found.things
        return sample

    def _predict(self, inputs: Tensor, sample: DetDataSample) -> DetDataSample:
        if sample.position == 0:
            self._stream = self.new_stream()
        elif self._expected != (sample.video, sample.position):
            raise InputError(
                f"frame {sample.position} of video {sample.video} arrived out of order: "
                "test with VideoSampler and test_mode=True"
            )
        self._expected = (sample.video, sample.position + 1)
        return self.step(inputs, sample, self._stream)


def _batch_flow(samples: Sequence[DetDataSample], inputs: Tensor) -> tuple[Tensor, Direction]:
    """[B, 2, H, W] beside `inputs`, with zeros for first frames, and its direction."""
    directions = {sample.flow.direction for sample in samples if "flow" in sample} or {"backward"}
    if len(directions) > 1:
        raise InputError("a batch mixes forward and backward flow")
    fields = [
        torch.from_numpy(sample.flow.vectors).to(inputs.device).permute(2, 0, 1)
        if "flow" in sample
        else torch.zeros(2, 1, 1, device=inputs.device)
        for sample in samples
    ]
    return pad_stack(fields, inputs.shape[-2:], 0), directions.pop()
