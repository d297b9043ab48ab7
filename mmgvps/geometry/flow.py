"""Optical flow estimators: called with the previous and the current BGR frame, they give `Flow`."""

import cv2
import numpy as np

from mmgvps.errors import InputError
from mmgvps.structures.flow import Direction, Flow


class DIS:
    """OpenCV's dense inverse search.

    Args:
        preset: `ultrafast`, `fast` or `medium`, each slower and more exact than the one before.
        coarser: Stop so many levels of its pyramid earlier. Each saves most of the time.
    """

    def __init__(
        self, preset: str = "fast", direction: Direction = "backward", coarser: int = 0
    ) -> None:
        presets = ("ultrafast", "fast", "medium")
        if preset not in presets:
            raise InputError(f"the DIS preset is one of {', '.join(presets)}, not {preset!r}")
        self.preset, self.direction, self.coarser = presets.index(preset), direction, coarser

    def __call__(self, previous: np.ndarray, current: np.ndarray) -> Flow:
        height, width = current.shape[:2]
        # OpenCV refuses or crashes on images with a very short side.
        padding = (0, max(64 - height, 0), 0, max(64 - width, 0), cv2.BORDER_REPLICATE)
        first, second = (
            cv2.copyMakeBorder(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), *padding)
            for image in (
                (previous, current) if self.direction == "forward" else (current, previous)
            )
        )
        search = cv2.DISOpticalFlow.create(self.preset)
        search.setFinestScale(search.getFinestScale() + self.coarser)
        vectors = search.calc(first, second, None)  # type: ignore[call-overload]
        return Flow(np.ascontiguousarray(vectors[:height, :width]), self.direction)
