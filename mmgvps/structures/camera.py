"""A rectified stereo camera."""

import math
from dataclasses import dataclass

import numpy as np

from mmgvps.errors import InputError


@dataclass(frozen=True)
class Camera:
    """Focal length and principal point in pixels, baseline in metres.

    Without `centre`, the principal point is the middle of the image.
    """

    focal: float
    baseline: float
    centre: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not (0 < self.focal < math.inf and 0 < self.baseline < math.inf):
            raise InputError(
                f"focal length and baseline must be positive, got {self.focal} and {self.baseline}"
            )

    def depth(self, disparity: np.ndarray) -> np.ndarray:
        """Depth in metres, float32. Here and everywhere, a depth of 0 means unknown."""
        depth = np.zeros(disparity.shape, np.float32)
        return np.divide(self.focal * self.baseline, disparity, out=depth, where=disparity > 0)

    def scaled(self, factor: float) -> "Camera":
        """The camera of the image resized by `factor`."""
        centre = self.centre and (
            (self.centre[0] + 0.5) * factor - 0.5,
            (self.centre[1] + 0.5) * factor - 0.5,
        )
        return Camera(self.focal * factor, self.baseline, centre)
