"""mmdet's panoptic models with Cityscapes' class counts, tuned as ours are. They do no tracking."""

from typing import Any

import numpy as np
import torch
from mmdet.structures import DetDataSample

from mmgvps.benchmark.clock import size_of
from mmgvps.deploy.tuning import cast_convolutions, fold_norms
from mmgvps.hosts.tracked import build_detector

PEERS = {
    "Panoptic FPN R50": "panoptic_fpn/panoptic-fpn_r50_fpn_1x_coco.py",
    "Mask2Former R50": "mask2former/mask2former_r50_8xb2-lsj-50e_coco-panoptic.py",
}
COUNTS = {"num_things_classes": 8, "num_stuff_classes": 11}


class Peer:
    """An untrained peer that reports `objects` things in every frame."""

    def __init__(self, name: str, objects: int, device: torch.device, dtype: torch.dtype) -> None:
        changes: dict[str, Any] = {"panoptic_fusion_head": COUNTS}
        if "FPN" in name:
            limit, things = {"score_thr": 0.0, "max_per_img": objects}, {"num_classes": 8}
            changes["semantic_head"] = COUNTS
            changes["roi_head"] = {"bbox_head": things, "mask_head": things}
            changes["test_cfg"] = {"rcnn": limit, "panoptic": limit}
        else:
            changes |= {"panoptic_head": COUNTS, "test_cfg": {"instance_on": False}}
        self.model = build_detector(changes, PEERS[name]).to(device).eval()
        if "FPN" not in name:
            answers = torch.full((100,), 19, device=device)  # no object
            answers[:objects] = torch.arange(objects, device=device) % 8
            logits = 20 * torch.nn.functional.one_hot(answers, 20).float()[None]
            self.model.panoptic_head.cls_embed.register_forward_hook(lambda *_: logits)
        self.device, self.dtype = device, dtype
        fold_norms(self.model, lambda: self(np.zeros((128, 128, 3), np.uint8)))
        cast_convolutions(self.model, dtype)

    def size(self, image: np.ndarray) -> dict[str, float]:
        return size_of(self.model.requires_grad_(False), lambda: self(image))

    @torch.no_grad()
    def __call__(self, image: np.ndarray) -> Any:
        shape = image.shape[:2]
        sample = DetDataSample(metainfo={"img_shape": shape, "ori_shape": shape})
        sample.set_metainfo({"scale_factor": (1.0, 1.0)})
        pixels = torch.from_numpy(image).permute(2, 0, 1)
        batch = self.model.data_preprocessor({"inputs": [pixels], "data_samples": [sample]})
        inputs = batch["inputs"].contiguous(memory_format=torch.channels_last)
        with torch.autocast(self.device.type, self.dtype, self.dtype != torch.float32):
            (result,) = self.model.predict(inputs, batch["data_samples"])
        return result.pred_panoptic_seg.sem_seg.cpu()
