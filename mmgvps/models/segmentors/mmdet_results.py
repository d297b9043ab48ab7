"""A frame's result in the fields that mmdet's tools read."""

from typing import Any

import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData, PixelData

from mmgvps.io.coco_instances import encode_masks
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import Runs, classes_of, codes_of, tracks_of


def add_results(
    sample: DetDataSample, segments: Runs, things: InstanceData, space: LabelSpace, masks: bool
) -> None:
    """Labels are class indices. With `masks`, the instances also have N x H x W masks."""
    objects = segments.objects()
    rows = {id_: row for row, id_ in enumerate(things.ids.tolist())}
    shown = things[np.array([rows[each.track] for each in objects], int)]
    shown.pop("metres", None)
    instances = InstanceData(
        bboxes=torch.from_numpy(np.array([each.box for each in objects], "f4").reshape(-1, 4)),
        instances_id=torch.from_numpy(shown.pop("ids")),
        **{key: torch.from_numpy(value) for key, value in shown.items()},
    )
    codes = segments.map(
        lambda v: codes_of(space.indices[classes_of(v)], tracks_of(v)).astype("i4")
    )
    if masks:
        values = np.array([each.segment for each in objects], np.uint32)
        instances.masks = torch.from_numpy(segments.dense() == values[:, None, None])
    sample.prediction = segments
    sample.pred_panoptic_seg = PixelData(sem_seg=torch.from_numpy(codes.dense())[None])
    sample.pred_instances = sample.pred_track_instances = instances
    if "truth" in sample:
        sample.instances = _true_instances(sample.truth, space, masks)


def _true_instances(truth: Runs, space: LabelSpace, masks: bool) -> list[dict[str, Any]]:
    """As `CocoMetric` takes them where it has no annotation file."""
    objects = [each for each in truth.objects() if space.is_thing(each.segment)]
    records = [{"bbox": o.box, "bbox_label": space.indices[o.class_id]} for o in objects]
    codes = encode_masks(truth, [each.segment for each in objects]) if masks else []
    for record, code in zip(records, codes, strict=False):
        record["mask"] = code
    return records
