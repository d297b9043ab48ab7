"""Transforms that gather a frame's inputs, from files or from estimators.

They fill a dict with `img`, `right`, `camera`, `depth`, `flow` and `truth`, and with the previous
frame's `prev_img`, `prev_right` and `prev_depth`. What is not needed or does not exist is absent.
"""

import math
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from mmgvps.errors import InputError
from mmgvps.io.files import blaming
from mmgvps.io.images import check_same_size
from mmgvps.registry import TASK_UTILS, TRANSFORMS
from mmgvps.structures.flow import Flow
from mmgvps.structures.video import Frame, Source

Clip = dict[str, Any]


@TRANSFORMS.register_module()
class LoadClip:
    """Read the frame and its labels.

    Args:
        depth: Also read depth or, where the data set has none, the right view and the camera.
        flow: Also read flow or, where the data set has none, the previous image.
        previous: Also read the previous frame's inputs, which training with fusion needs.
    """

    def __init__(self, depth: bool = False, flow: bool = False, previous: bool = False) -> None:
        self.depth, self.flow, self.previous = depth, flow, previous

    def sources(self, previous: Frame | None, frame: Frame) -> dict[str, Source]:
        sources = {**self._view(frame, ""), "truth": frame.truth}
        if previous and self.previous:
            sources |= self._view(previous, "prev_")
        if previous and self.flow:
            sources |= {"flow": frame.flow} if frame.flow else {"prev_img": previous.image}
        return {key: source for key, source in sources.items() if source}

    def _view(self, frame: Frame, prefix: str) -> dict[str, Source | None]:
        if frame.image is None:
            raise InputError(f"frame {frame.name}: this layout has labels but no images")
        sources: dict[str, Source | None] = {f"{prefix}img": frame.image}
        if self.depth and frame.depth:
            sources[f"{prefix}depth"] = frame.depth
        elif self.depth:
            if not (frame.right and frame.camera):
                raise InputError(f"frame {frame.name}: has neither depth nor a right view")
            sources |= {f"{prefix}right": frame.right, "camera": frame.camera}
        return sources

    def __call__(self, clip: Clip) -> Clip:
        for key, source in self.sources(clip["previous"], clip["frame"]).items():
            clip[key] = source()
            if key != "camera":
                check_same_size(source.path, clip[key].shape, clip["img"].shape)
            if key == "truth":
                with blaming(source.path):
                    clip[key] = clip[key].map(clip["label_space"].conform)
        return clip


@TRANSFORMS.register_module()
class EstimateDepth:
    """Match each right view against its left one."""

    def __init__(self, estimator: Mapping[str, Any]) -> None:
        self.estimator = TASK_UTILS.build(dict(estimator))

    def __call__(self, clip: Clip) -> Clip:
        for prefix in ("", "prev_"):
            right = clip.pop(f"{prefix}right", None)
            if right is not None and f"{prefix}depth" not in clip:
                disparity = self.estimator(clip[f"{prefix}img"], right)
                clip[f"{prefix}depth"] = clip["camera"].depth(disparity)
        return clip


@TRANSFORMS.register_module()
class EstimateFlow:
    """Compute flow from the previous image, unless it was given."""

    def __init__(self, estimator: Mapping[str, Any]) -> None:
        self.estimator = TASK_UTILS.build(dict(estimator))

    def __call__(self, clip: Clip) -> Clip:
        if "flow" not in clip and "prev_img" in clip:
            clip["flow"] = self.estimator(clip["prev_img"], clip["img"])
        return clip


@TRANSFORMS.register_module()
class LimitSize:
    """Shrink inputs of more than `max_pixels` to that area. Results return to the first size.

    Args:
        min_pixels: Smaller inputs are enlarged toward this area, to at most twice their sides.
    """

    def __init__(self, max_pixels: int, min_pixels: int = 0) -> None:
        self.max_pixels, self.min_pixels = max_pixels, min_pixels

    def __call__(self, clip: Clip) -> Clip:
        height, width = clip["img"].shape[:2]
        clip.setdefault("ori_shape", (height, width))
        area = height * width
        factor = min(math.sqrt(min(max(area, self.min_pixels), self.max_pixels) / area), 2)
        if factor == 1:
            return clip
        smoothing = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
        size = (max(round(width * factor), 1), max(round(height * factor), 1))
        for key in clip.keys() & {"img", "prev_img", "right", "prev_right"}:
            clip[key] = cv2.resize(clip[key], size, interpolation=smoothing)
        for key in clip.keys() & {"depth", "prev_depth"}:
            clip[key] = cv2.resize(clip[key], size, interpolation=cv2.INTER_NEAREST_EXACT)
        if "flow" in clip:
            stretch = np.array([size[0] / width, size[1] / height], np.float32)
            vectors = cv2.resize(clip["flow"].vectors, size) * stretch
            clip["flow"] = Flow(vectors, clip["flow"].direction)
        if "camera" in clip:
            clip["camera"] = clip["camera"].scaled(factor)
        return clip
