"""The kernel head as the `bbox_head` of mmdet's `SingleStageDetector`."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import get_box_tensor
from mmdet.structures.mask import mask2bbox
from mmengine.structures import InstanceData, PixelData
from torch import Tensor

from mmgvps.errors import InputError
from mmgvps.hosts.labels import panoptic_codes
from mmgvps.models.heads.kernel_head import PanopticKernelHead
from mmgvps.registry import MODELS
from mmgvps.structures.panoptic import codes_of, resize_labels, split_codes


@MODELS.register_module()
class KernelInstanceHead(PanopticKernelHead):
    """Learns from mmdet's masks and, if `classes` has stuff, from its semantic maps.

    Label i is the i-th class, counting things first and each kind by rising id.
    """

    def __init__(self, train_cfg: None = None, **arguments: Any) -> None:
        super().__init__(**arguments)

    def loss(
        self, pyramid: Sequence[Tensor], samples: Sequence[DetDataSample]
    ) -> dict[str, Tensor]:
        space, converted = self.label_space, []
        for sample in samples:
            things = sample.gt_instances
            if "masks" not in things or (
                len(space) > space.num_things and "gt_sem_seg" not in sample
            ):
                raise InputError(
                    "this head needs LoadAnnotations(with_mask), and with_seg for stuff"
                )
            codes = torch.from_numpy(panoptic_codes(sample.to_dict(), len(space)))
            boxes = InstanceData(labels=things.labels, bboxes=get_box_tensor(things.bboxes))
            converted.append(
                DetDataSample(gt_instances=boxes, gt_panoptic_seg=PixelData(sem_seg=codes[None]))
            )
        return super().loss(pyramid, converted)

    def predict(
        self, pyramid: Sequence[Tensor], samples: Sequence[DetDataSample], rescale: bool = False
    ) -> list[InstanceData]:
        """Masks that do not overlap, with their boxes. The samples gain `pred_panoptic_seg`."""
        results = []
        for i, sample in enumerate(samples):
            found = self.decode(self.propose([x[i : i + 1] for x in pyramid]), sample.img_shape)
            shape = sample.ori_shape if rescale else sample.img_shape
            codes = resize_labels(codes_of(found.classes, found.instances), shape)
            pixels = torch.from_numpy(codes).to(pyramid[0].device)
            sample.pred_panoptic_seg = PixelData(sem_seg=pixels[None])
            numbers = torch.arange(len(found.things), device=pixels.device).view(-1, 1, 1) + 1
            masks = split_codes(pixels)[1] == numbers
            things = InstanceData(
                labels=torch.from_numpy(found.things.labels),
                scores=torch.from_numpy(found.things.scores),
                masks=masks,
                bboxes=mask2bbox(masks),
            )
            results.append(things.to(pixels.device))
        return results
