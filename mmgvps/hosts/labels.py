"""Between mmdet's masks and semantic map, and one map of class index + 1000 * instance number."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mmgvps.structures.panoptic import codes_of


def panoptic_codes(sample: Mapping[str, Any], num_classes: int) -> np.ndarray:
    """int32 [H, W] from a data sample's `to_dict()`. Where masks overlap, the smaller wins."""
    things = sample["gt_instances"]
    masks, labels = things["masks"].to_ndarray().astype(bool), things["labels"].tolist()
    codes = np.full((things["masks"].height, things["masks"].width), num_classes, np.int32)
    if "gt_sem_seg" in sample:
        semantic = sample["gt_sem_seg"]["sem_seg"][0, : len(codes), : codes.shape[1]].cpu().numpy()
        np.minimum(semantic, codes, out=codes)
    for row in np.argsort(-masks.sum((1, 2))):
        codes[masks[row]] = codes_of(labels[row], row + 1)
    return codes
