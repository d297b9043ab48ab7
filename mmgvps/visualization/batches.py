"""A training sample as the network and the losses get it."""

from typing import Any

import cv2
import numpy as np
import torch
from torchvision.utils import flow_to_image

from mmgvps.models.heads import targets
from mmgvps.structures.label_space import LabelSpace
from mmgvps.visualization.overlay import draw_segments


def _depth_picture(depth: np.ndarray) -> np.ndarray:
    nearness = 255 * (1 - np.log(depth.clip(2, 100) / 2) / np.log(50))
    return cv2.applyColorMap(nearness.astype(np.uint8), cv2.COLORMAP_TURBO) * (depth > 0)[..., None]


def _flow_picture(vectors: np.ndarray) -> np.ndarray:
    return (
        flow_to_image(torch.from_numpy(vectors).permute(2, 0, 1)).flip(0).permute(1, 2, 0).numpy()
    )


def _centres_picture(sample: Any, image: np.ndarray, num_classes: int) -> np.ndarray:
    """Boxes, and the centres' Gaussians as they would be on P3."""
    height, width = (-(-side // 8) for side in image.shape[:2])
    grid = torch.zeros(1, 0, 2 * height, 2 * width)
    things = targets.make_targets([sample], grid, num_classes).things
    radii = targets.gaussian_radius((things.bboxes[:, 2:] - things.bboxes[:, :2]) / 8)
    shape = (1, num_classes, height, width)
    cells = targets.centre_heatmaps(things, (things.centres / 2).long(), radii, shape)[0].amax(0)
    heat = cells.numpy().repeat(8, 0).repeat(8, 1)[: len(image), : image.shape[1], None]
    picture = (image * (1 - heat) / 2 + heat * (0, 255, 255)).astype(np.uint8)
    for box in things.bboxes.int().tolist():
        cv2.rectangle(picture, box[:2], box[2:], (0, 255, 0))
    return picture


def draw_sample(packed: dict[str, Any], space: LabelSpace) -> np.ndarray:
    """Titled panels, two to a row, of what `PackClip(training=True)` gave."""
    inputs = {key: x.numpy() for key, x in packed["inputs"].items() if x is not None}
    sample, image = packed["data_samples"], inputs["img"]
    panels = {"previous": inputs.get("prev_img", 0 * image), "current": image}
    if "depth" in inputs:
        panels["previous depth"] = _depth_picture(inputs.get("prev_depth", 0 * inputs["depth"]))
        panels["depth"] = _depth_picture(inputs["depth"])
    segments = space.from_codes(sample.gt_panoptic_seg.sem_seg[0].numpy())
    panels["labels"] = draw_segments(image, segments, space)
    panels["centres and boxes"] = _centres_picture(sample, image, len(space))
    if flow := sample.frame.flow:
        panels[f"{flow.direction} flow"] = _flow_picture(flow.vectors)
        panels[""] = 0 * image
    font = (cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255, 255, 255))
    titled = [
        cv2.putText(np.pad(panel, ((16, 0), (0, 2), (0, 0))), title, (2, 12), *font)
        for title, panel in panels.items()
    ]
    return np.vstack([np.hstack(titled[i : i + 2]) for i in range(0, len(titled), 2)])
