"""The last transform: from arrays to the model's inputs and a data sample."""

import zlib
from typing import Any

import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData, PixelData

from mmgvps.datasets.loading import Clip, as_frame
from mmgvps.registry import TRANSFORMS
from mmgvps.structures.panoptic import BLANK, classes_of, codes_of


@TRANSFORMS.register_module()
class PackClip:
    """Give `inputs` (`img`, `depth`, `prev_img`, `prev_depth`; None where absent) and a sample.

    The sample holds the `frame`.

    Args:
        training: Pack the labels as mmdet's `gt_instances` and `gt_panoptic_seg`, and pair a first
            frame with itself. Otherwise the labels stay `Runs`, as `truth`, for the metrics.
    """

    def __init__(self, training: bool = False) -> None:
        self.training = training

    def __call__(self, clip: Clip) -> dict[str, Any]:
        shape, stored = clip["img"].shape[:2], clip.get("frame")
        facts = {"img_shape": shape, "ori_shape": clip.get("ori_shape", shape)}
        facts |= {key: clip[key] for key in ("video", "position", "img_id") if key in clip}
        if stored:
            facts |= {"frame_name": stored.name, "img_path": str(stored.image.path)}
        sample = DetDataSample(metainfo=facts)
        sample.frame = as_frame(clip)
        keys = ["img", "depth"]
        if self.training:
            keys += ["prev_img", "prev_depth"]
            if clip["position"] == 0:
                clip["prev_img"], clip["prev_depth"] = clip["img"], clip.get("depth")
            sample.gt_instances, sample.gt_panoptic_seg = _labels(clip)
            if "window_tokens" in clip:
                sample.tokens = clip["window_tokens"]
        elif "truth" in clip:
            sample.truth = clip.get("ori_truth", clip["truth"])
        inputs = {k: None if clip.get(k) is None else torch.from_numpy(clip[k]) for k in keys}
        return {"inputs": inputs, "data_samples": sample}


def _labels(clip: Clip) -> tuple[InstanceData, PixelData]:
    """An instance's `segments` names it within its video, or is 0 if augmentation made it."""
    truth, space, video = clip["truth"], clip["label_space"], clip["video"]
    segments, _, boxes = truth.regions()
    indices = space.indices[classes_of(segments)] + (segments == BLANK)
    is_instance = space.is_instance(segments)
    codes = codes_of(indices, is_instance.cumsum() * is_instance).astype(np.int32)
    pixels = truth.map(lambda values: codes[np.searchsorted(segments, values)]).dense()
    lasting = np.where(np.isin(segments, clip.get("pasted", ())), 0, segments).astype(np.int64)
    instances = InstanceData(
        labels=torch.from_numpy(indices[is_instance]),
        bboxes=torch.from_numpy(boxes[is_instance]).float(),
        segments=torch.from_numpy(lasting[is_instance]),
        videos=torch.full((int(is_instance.sum()),), zlib.crc32(video.encode())),
    )
    return instances, PixelData(sem_seg=torch.from_numpy(pixels)[None])
