"""Transforms that let a model with depth and fusion learn from stills too."""

import cv2
import numpy as np

from mmgvps.datasets.loading import Clip
from mmgvps.registry import TRANSFORMS
from mmgvps.structures.flow import Flow


@TRANSFORMS.register_module()
class MovedPair:
    """Give a cropped still a previous frame, as if the camera had zoomed and turned since.

    Args:
        zoom: The largest natural logarithm of the factor.
        shift: The deviation of the turn, in pixels.
        error: The deviation of the flow's smooth error, in pixels.
    """

    def __init__(self, zoom: float = 0.06, shift: float = 6.0, error: float = 1.5) -> None:
        self.zoom, self.shift, self.error = zoom, shift, error

    def __call__(self, clip: Clip) -> Clip:
        size = clip["img"].shape[1::-1]
        scale = np.exp(np.random.uniform(-self.zoom, self.zoom))
        offset = (1 - scale) * np.random.rand(2) * size + np.random.normal(0, self.shift, 2)
        to_previous = np.column_stack([scale * np.eye(2), offset])
        clip["prev_img"] = cv2.warpAffine(
            clip["img"], to_previous, size, borderMode=cv2.BORDER_REPLICATE
        )
        vectors = cv2.resize(np.random.normal(0, self.error, (6, 10, 2)).astype(np.float32), size)
        vectors[..., 0] += (scale - 1) * np.arange(size[0]) + offset[0]
        vectors[..., 1] += (scale - 1) * np.arange(size[1])[:, None] + offset[1]
        return clip | {"flow": Flow(vectors, "backward"), "position": 1}


@TRANSFORMS.register_module()
class DepthHoles:
    """Make depth unknown in random blotches, and everywhere in a frame that has none.

    Args:
        chance: That a frame's depth gets holes, over a uniformly drawn share of it.
    """

    def __init__(self, chance: float = 0.5) -> None:
        self.chance = chance

    def __call__(self, clip: Clip) -> Clip:
        shape, share = clip["img"].shape[:2], np.random.rand() * (np.random.rand() < self.chance)
        for key in ("depth", "prev_depth")[: 1 + ("prev_img" in clip)]:
            if key not in clip:
                clip[key] = np.zeros(shape, np.float32)
            elif share:
                lots = cv2.resize(np.random.rand(8, 16).astype(np.float32), shape[::-1])
                clip[key] = clip[key] * (lots > share)
        return clip
