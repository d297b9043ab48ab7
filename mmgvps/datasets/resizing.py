"""Transforms that resize a whole clip. Results return to the first size, and are scored there."""

import math

import cv2
import numpy as np

from mmgvps.datasets.loading import Clip
from mmgvps.io.images import check_size
from mmgvps.registry import TRANSFORMS
from mmgvps.structures.flow import Flow
from mmgvps.structures.panoptic import Runs, resize_labels


def resize_clip(clip: Clip, factor: float) -> Clip:
    height, width = clip["img"].shape[:2]
    clip.setdefault("ori_shape", (height, width))
    if factor == 1:
        return clip
    size = (max(round(width * factor), 1), max(round(height * factor), 1))
    smoothing = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC

    for key in clip.keys() & {"img", "prev_img", "right", "prev_right"}:
        clip[key] = cv2.resize(clip[key], size, interpolation=smoothing)
    for key in clip.keys() & {"depth", "prev_depth"}:
        clip[key] = resize_labels(clip[key], size[::-1])
    if "flow" in clip:
        stretch = np.array([size[0] / width, size[1] / height], np.float32)
        vectors = cv2.resize(clip["flow"].vectors, size) * stretch
        clip["flow"] = Flow(vectors, clip["flow"].direction)
    if "camera" in clip:
        clip["camera"] = clip["camera"].scaled(factor)
    if "truth" in clip:
        clip.setdefault("ori_truth", clip["truth"])
        clip["truth"] = Runs.of(resize_labels(clip["truth"].dense(), size[::-1]))
    return clip


@TRANSFORMS.register_module()
class LimitSize:
    """Shrink inputs of more than `max_pixels` to that area.

    Args:
        min_pixels: Smaller inputs are enlarged toward this area, to at most twice their sides.
    """

    def __init__(self, max_pixels: int, min_pixels: int = 0) -> None:
        self.max_pixels, self.min_pixels = max_pixels, min_pixels

    def __call__(self, clip: Clip) -> Clip:
        area = math.prod(clip["img"].shape[:2])
        factor = min(math.sqrt(min(max(area, self.min_pixels), self.max_pixels) / area), 2)
        return resize_clip(clip, factor)


@TRANSFORMS.register_module()
class ResizeSides:
    """Give the shorter side the length `short`, unless the longer one would then pass `long`."""

    def __init__(self, short: int, long: int) -> None:
        self.short, self.long = short, long

    def __call__(self, clip: Clip) -> Clip:
        sides = clip["img"].shape[:2]
        factor = min(self.short / min(sides), self.long / max(sides))
        check_size(*(round(side * factor) for side in sides))
        return resize_clip(clip, factor)
