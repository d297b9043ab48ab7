"""Any panoptic model of mmdet as a video model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mmdet
import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmdet.structures.mask import BitmapMasks
from mmengine.config import Config as ConfigFile
from mmengine.registry import DefaultScope
from mmengine.structures import InstanceData, PixelData
from torch import Tensor

from mmgvps.errors import InputError
from mmgvps.io.classes import Classes
from mmgvps.models.layers.building import Config
from mmgvps.models.segmentors.online import OnlineSegmentor
from mmgvps.models.segmentors.stream import Stream
from mmgvps.registry import MODELS
from mmgvps.structures.panoptic import VOID, Runs, split_codes
from mmgvps.structures.segmentation import Segmentation


def detector_config(changes: Config, base: str | None) -> Any:
    """An mmdet model's config: `changes` over the model of `base`, a config of its model zoo."""
    config = ConfigFile({"model": {}})
    if base:
        # A config is a program and `base` may come from a checkpoint, so it cannot be any path.
        zoo = Path(mmdet.__file__).parent / ".mim" / "configs"
        if zoo / base not in zoo.glob("*/*.py"):
            raise InputError(f"{base}: is not among mmdet's configs in {zoo}")
        config = ConfigFile.fromfile(zoo / base, import_custom_modules=False)
    config.merge_from_dict({"model": dict(changes, _scope_="mmdet")})
    return config.model


def build_detector(changes: Config, base: str | None = None) -> Any:
    with DefaultScope.overwrite_default_scope("mmdet"):
        return MODELS.build(detector_config(changes, base))


@MODELS.register_module()
class TrackedPanoptic(OnlineSegmentor):
    """Tracks the things of a stock panoptic model, whose checkpoints it loads as they are.

    Args:
        classes: The detector's label i is the i-th class, things first and each kind by rising id.
        detector: See `detector_config`, also for `base`.
        data_preprocessor: Takes the place of the detector's own, so it needs the same statistics.
    """

    def __init__(
        self,
        classes: Classes,
        data_preprocessor: Config,
        detector: Config,
        tracker: Config,
        base: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(classes, data_preprocessor, tracker, **options)
        stock, space = build_detector(detector, base), self.label_space
        counts = (stock.num_things_classes, stock.num_stuff_classes)
        if counts != (space.num_things, len(space) - space.num_things):
            raise InputError(f"the detector has {counts} thing and stuff classes, but not {space}")
        # Its parts become ours, so that the weights keep their names.
        del stock.data_preprocessor
        self._modules.update(stock._modules)
        self._detect, self._learn = stock.predict, stock.loss

    def forward(  # type: ignore[override]
        self,
        inputs: Tensor,
        data_samples: Sequence[DetDataSample] = (),
        mode: str = "predict",
        previous: Tensor | None = None,
    ) -> Any:
        if mode == "predict":
            return self.predict(inputs, data_samples)
        if mode != "loss":
            raise InputError(f"the mode is loss or predict, not {mode!r}")
        return self._learn(inputs, [self._as_labelled(sample, inputs) for sample in data_samples])

    def _as_labelled(self, sample: DetDataSample, inputs: Tensor) -> DetDataSample:
        codes, things = sample.gt_panoptic_seg.sem_seg[0].numpy(), sample.gt_instances
        height, width = inputs.shape[2:]
        void, padding = len(self.label_space), ((0, height - len(codes)), (0, width - len(codes.T)))
        classes, numbers = split_codes(np.pad(codes, padding, constant_values=void))
        masks = numbers == np.arange(len(things))[:, None, None] + 1
        stock = _blank(sample, inputs)
        stock.gt_instances = InstanceData(
            labels=things.labels, bboxes=things.bboxes, masks=BitmapMasks(masks, height, width)
        )
        semantic = torch.from_numpy(np.where(classes >= void, VOID, classes))
        stock.gt_sem_seg = PixelData(sem_seg=semantic[None].long())
        return stock.to(inputs.device)

    def segment(self, inputs: Tensor, sample: DetDataSample, stream: Stream) -> Segmentation:
        (result,) = self._detect(inputs, [_blank(sample, inputs)])
        codes = Runs.of(result.pred_panoptic_seg.sem_seg[0].cpu().numpy())
        things = np.unique(codes.values[split_codes(codes.values)[1] > 0])
        classes = codes.map(lambda code: split_codes(code)[0].astype(np.uint8))
        numbers = codes.map(lambda code: np.searchsorted(things, code, "right").astype(np.int32))
        found = InstanceData(labels=split_codes(things)[0], scores=np.ones(len(things)))
        return Segmentation(classes.dense(), numbers.dense(), found)


def _blank(sample: DetDataSample, inputs: Tensor) -> DetDataSample:
    padded, shape = tuple(inputs.shape[2:]), sample.img_shape
    sizes = {"img_shape": shape, "ori_shape": shape, "pad_shape": padded}
    return DetDataSample(metainfo=sizes | {"batch_input_shape": padded, "scale_factor": (1.0, 1.0)})
