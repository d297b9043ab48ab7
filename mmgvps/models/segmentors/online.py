"""What makes a segmentor of single frames an online video model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from mmdet.structures import DetDataSample
from mmengine.model import BaseModel
from mmengine.structures import InstanceData
from torch import Tensor

from mmgvps.errors import InputError
from mmgvps.geometry.scene_flow import SceneFlow
from mmgvps.io.classes import Classes, load_classes
from mmgvps.models.heads.decoding import Segmentation
from mmgvps.models.heads.layers import build
from mmgvps.structures.flow import Flow
from mmgvps.structures.panoptic import Runs, segments_of

Config = Mapping[str, Any]


@dataclass
class Stream:
    """All that survives from one frame of a video to the next."""

    tracker: Any
    fps: float | None
    scene_flow: SceneFlow = field(init=False)
    summary: Tensor | None = None  # of the previous pyramid, for temporal fusion
    last_id: int = 0
    first_id: int = 1  # of this scene

    def __post_init__(self) -> None:
        self.new_scene()

    def new_scene(self) -> None:
        """End all tracks. Their ids are never used again."""
        self.tracker.reset(self.fps)
        self.scene_flow, self.summary, self.first_id = SceneFlow(), None, self.last_id + 1

    def follow(self, instances: np.ndarray, things: InstanceData, flow: Flow | None) -> np.ndarray:
        """The things' ids in the whole video."""
        ids = np.asarray(self.tracker.update(instances, things, flow), int)
        if (ids < 1).any():
            raise InputError(
                f"{type(self.tracker).__name__} gave the id {ids.min()}; ids start at 1"
            )
        ids = ids + self.first_id - 1
        self.last_id = int(ids.max(initial=self.last_id))
        return ids


class OnlineSegmentor(BaseModel):
    """Tracks what `segment` finds.

    Args:
        classes: A label space's name, a JSON file or a list of COCO category records.
    """

    def __init__(self, classes: Classes, data_preprocessor: Config, tracker: Config) -> None:
        super().__init__(build(data_preprocessor))
        self.label_space, self.tracker_config = load_classes(classes), tracker
        self._stream = self.new_stream()
        self._expected: tuple[str, int] | None = None

    def new_stream(self, fps: float | None = None) -> Stream:
        return Stream(build(self.tracker_config), fps)

    def segment(self, inputs: Tensor, sample: DetDataSample, stream: Stream) -> Segmentation:
        raise NotImplementedError

    def step(self, inputs: Tensor, sample: DetDataSample, stream: Stream) -> DetDataSample:
        """Segment the next frame [1, C, H, W] of the video that `stream` follows.

        The sample gains `prediction`, segments as `Runs` at the frame's original size, and
        `pred_instances`, with the arrays `ids`, `labels` (class indices) and `scores`. With depth
        and a camera they also have `positions` and `velocities`, NaN where unknown.
        """
        if sample.get("cut"):
            stream.new_scene()
        return self.track(self.segment(inputs, sample, stream), sample, stream)

    def track(self, found: Segmentation, sample: DetDataSample, stream: Stream) -> DetDataSample:
        things, flow = found.things, sample.get("flow")
        elapsed = sample.get("elapsed") or (stream.fps and 1 / stream.fps)
        things.set_metainfo({"elapsed": elapsed})
        if in_metres := "depth" in sample and "camera" in sample:
            things.positions, things.shifts = stream.scene_flow.measure(
                found.instances, len(things), sample.depth, sample.camera, flow
            )
        else:
            stream.scene_flow.skip()
        things.ids = stream.follow(found.instances, things, flow)
        if in_metres:
            things.velocities = stream.scene_flow.velocities(things.ids, things.shifts, elapsed)

        # A thing's class is read after tracking, which may have steadied it.
        ids, void = self.label_space.ids, len(self.label_space)
        segments = np.append(ids, segments_of(ids[things.labels], things.ids))
        rows: np.ndarray = found.classes.astype(np.int32)
        np.add(found.instances, void, out=rows, where=found.instances > 0)
        if sample.ori_shape != sample.img_shape:
            rows = cv2.resize(rows, sample.ori_shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        sample.prediction, sample.pred_instances = Runs.of(rows).map(segments.take), things
        return sample

    def predict(self, inputs: Tensor, samples: Sequence[DetDataSample]) -> list[DetDataSample]:
        """Step through a test loader's frames, which must come in order."""
        for i, sample in enumerate(samples):
            if sample.position == 0:
                self._stream = self.new_stream(sample.get("fps"))
            elif self._expected != (sample.video, sample.position):
                raise InputError(
                    f"frame {sample.position} of video {sample.video} arrived out of order: "
                    "test with VideoSampler and test_mode=True"
                )
            self._expected = (sample.video, sample.position + 1)
            self.step(inputs[i : i + 1], sample, self._stream)
        return list(samples)
