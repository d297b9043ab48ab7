"""Stereo estimators: called with the left and the right BGR view, they give disparity.

Disparity is float32 [H, W] on the left view, in pixels, positive, and 0 where unknown.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from mmgvps.geometry.rectification import rectifier_of
from mmgvps.structures.camera import Camera
from mmgvps.structures.panoptic import resize_labels


def stereo_depth(
    estimator: Callable[..., np.ndarray], camera: Camera, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    """Depth on the left view's own pixels, from views that may be raw."""
    pinhole, rectifier = replace(camera, offset=0), rectifier_of(camera, left.shape[:2])
    disparity = estimator(rectifier.image(left), rectifier.image(right, 1))
    return rectifier.own_depth(pinhole.depth(disparity))


class SGBM:
    """OpenCV's semi-global block matching.

    Args:
        reach: The largest disparity, as a share of the width. Raising it finds nearer surfaces and
            takes longer.
        shrink: Match views of this many times shorter sides. 2 takes an eighth of the time.
    """

    def __init__(self, reach: float = 0.1, block: int = 5, shrink: int = 1) -> None:
        self.reach, self.block, self.shrink = reach, block, shrink

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        height, width = left.shape[:2]
        size = (math.ceil(width / self.shrink), math.ceil(height / self.shrink))
        views = (
            cv2.resize(cv2.cvtColor(view, cv2.COLOR_BGR2GRAY), size, interpolation=cv2.INTER_AREA)
            for view in (left, right)
        )
        return resize_labels(self._match(*views) * (width / size[0]), left.shape)

    def _match(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        disparities = 16 * math.ceil(self.reach * left.shape[1] / 16)
        matcher = cv2.StereoSGBM.create(
            numDisparities=disparities,
            blockSize=self.block,
            P1=8 * self.block**2,
            P2=32 * self.block**2,
            uniquenessRatio=5,
            speckleWindowSize=50,
            speckleRange=2,
            mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
        )
        # The matcher leaves its first `disparities` columns blank, so it gets that many extra.
        padding = (0, max(32 - left.shape[0], 0), disparities + 16, 0, cv2.BORDER_REPLICATE)
        views = (cv2.copyMakeBorder(view, *padding) for view in (left, right))
        sixteenths = matcher.compute(*views)[: left.shape[0], -left.shape[1] :]
        disparity = np.maximum(sixteenths, 0).astype(np.float32) / 16
        disparity[disparity > np.arange(left.shape[1])] = 0  # matched in the padding
        return disparity
