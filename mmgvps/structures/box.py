"""A thing that is known by its box."""

from dataclasses import dataclass, replace

import cv2
import numpy as np


@dataclass(frozen=True, eq=False)
class Box:
    corners: np.ndarray  # x1, y1, x2, y2
    label: int  # a class index
    score: float = 1.0
    track: int = 0  # 0 where the tracker is to say
    crowd: bool = False
    mask: np.ndarray | None = None  # boolean, filling the box, where a person has drawn it

    def scaled(self, factors: np.ndarray) -> "Box":
        """In the image resized by `factors` (x, y)."""
        corners = self.corners * np.tile(factors, 2)
        if self.mask is None:
            return replace(self, corners=corners)
        corners = np.r_[np.floor(corners[:2]), np.ceil(corners[2:] - 1e-6)]
        size = (corners[2:] - corners[:2]).astype(int).tolist()
        return replace(
            self, corners=corners, mask=cv2.resize(self.mask * np.uint8(255), size) > 127
        )
