"""Stereo estimators: called with the left and the right BGR view, they give disparity.

Disparity is float32 [H, W] on the left view, in pixels, positive, and 0 where unknown.
"""

import math

import cv2
import numpy as np


class SGBM:
    """OpenCV's semi-global block matching.

    Args:
        reach: The largest disparity, as a share of the width. Raising it finds nearer surfaces and
            takes longer.
    """

    def __init__(self, reach: float = 0.1, block: int = 5) -> None:
        self.reach, self.block = reach, block

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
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
        views = (
            cv2.copyMakeBorder(cv2.cvtColor(view, cv2.COLOR_BGR2GRAY), *padding)
            for view in (left, right)
        )
        sixteenths = matcher.compute(*views)[: left.shape[0], -left.shape[1] :]
        disparity = np.maximum(sixteenths, 0).astype(np.float32) / 16
        disparity[disparity > np.arange(left.shape[1])] = 0  # matched in the padding
        return disparity
