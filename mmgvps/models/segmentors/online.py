"""What makes a segmentor of single frames an online video model."""

from collections.abc import Sequence

from mmdet.structures import DetDataSample
from mmengine.model import BaseModel
from mmengine.structures import InstanceData
from torch import Tensor

from mmgvps.errors import InputError
from mmgvps.io.classes import Classes, load_classes
from mmgvps.models.layers.building import Config, build, build_as
from mmgvps.models.segmentors.mmdet_results import add_results
from mmgvps.models.segmentors.stream import Stream
from mmgvps.models.trackers.base import Tracker
from mmgvps.structures.panoptic import Runs
from mmgvps.structures.segmentation import Segmentation


class OnlineSegmentor(BaseModel):
    """Tracks what `segment` finds.

    Args:
        classes: A label space's name, a JSON file or a list of COCO category records.
        dense_masks: Give `pred_instances` a mask each, which takes N x H x W bytes a frame.
    """

    def __init__(
        self,
        classes: Classes,
        data_preprocessor: Config,
        tracker: Config,
        dense_masks: bool = False,
        init_cfg: Config | None = None,
    ) -> None:
        super().__init__(build(data_preprocessor), init_cfg)
        self.dense_masks = dense_masks
        self.label_space, self.tracker = load_classes(classes), build_as(Tracker, tracker)
        self._expected: tuple[str, int] | None = None

    def new_stream(self) -> Stream:
        return Stream(self.tracker, self.label_space)

    def look_ahead(self, inputs: Tensor, sample: DetDataSample) -> None:
        """May leave in `sample` work that needs no earlier frame, while another thread steps."""

    def segment(self, inputs: Tensor, sample: DetDataSample, stream: Stream) -> Segmentation:
        raise NotImplementedError

    def step(
        self, inputs: Tensor, sample: DetDataSample, stream: Stream
    ) -> tuple[Runs, InstanceData]:
        """Segment the next frame [1, C, H, W] of the video that `stream` follows.

        Returns the segments at the frame's original size, and the things, which have `ids`.
        """
        stream.begin(sample.frame)
        found = self.segment(inputs, sample, stream)
        ids = stream.follow(sample.frame, found)
        found.things.ids = ids
        return found.segments(self.label_space, found.things.ids, sample.ori_shape), found.things

    def predict(self, inputs: Tensor, samples: Sequence[DetDataSample]) -> list[DetDataSample]:
        """Step through a test loader's frames, which must come in order."""
        for i, sample in enumerate(samples):
            if sample.position == 0:
                self._stream = self.new_stream()
            elif self._expected != (sample.video, sample.position):
                raise InputError(
                    f"frame {sample.position} of video {sample.video} arrived out of order: "
                    "test with VideoSampler and test_mode=True"
                )
            self._expected = (sample.video, sample.position + 1)
            results = self.step(inputs[i : i + 1], sample, self._stream)
            add_results(sample, *results, self.label_space, self.dense_masks)
            del sample.frame  # or every metric that keeps samples would keep the video
        return list(samples)
