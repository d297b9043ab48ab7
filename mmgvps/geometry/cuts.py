"""Telling a scene cut from motion."""

import cv2
import numpy as np

from mmgvps.geometry.flow import DIS

PIXELS = 128 * 72  # of a thumbnail
UNRELATED = 0.13  # the likeness that frames of different drives stay under
DROP = 0.35  # so is this share of the video's usual likeness, which a bonnet or a caption raises
GAP = 0.5  # seconds of driving after which edges no longer agree, so that only the layout tells
SAME_LAYOUT = 0.6


def thumbnail(image: np.ndarray) -> np.ndarray:
    """Small, grey and of full contrast, whatever the exposure."""
    height, width = image.shape[:2]
    factor = min((PIXELS / (height * width)) ** 0.5, 1)
    size = (max(round(width * factor), 1), max(round(height * factor), 1))
    sparse = cv2.resize(image, (4 * size[0], 4 * size[1]), interpolation=cv2.INTER_NEAREST)
    grey = cv2.resize(cv2.cvtColor(sparse, cv2.COLOR_BGR2GRAY), size, interpolation=cv2.INTER_AREA)
    return (grey - grey.mean(dtype=np.float32)) / (grey.std(dtype=np.float32) + 4)


def _edges(grey: np.ndarray) -> np.ndarray:
    edges = cv2.GaussianBlur(grey, (0, 0), 0.6) - cv2.GaussianBlur(grey, (0, 0), 1.6)
    return edges / np.sqrt(cv2.GaussianBlur(edges**2, (0, 0), 4) + 4e-4)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float((first * second).sum() / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-6))


def likeness(previous: np.ndarray, current: np.ndarray) -> float:
    """How well two thumbnails' edges agree once motion is taken out."""
    before, now = _edges(previous), _edges(current)
    pair = (
        cv2.cvtColor((50 * grey + 128).clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2BGR)
        for grey in (previous, current)
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return _correlation(cv2.remap(before, DIS()(*pair).vectors, None, flags), now)  # type: ignore[call-overload]


class CutDetector:
    """Follows one video."""

    def __init__(self) -> None:
        self.previous: np.ndarray | None = None
        self.usual = 0.0

    def __call__(self, image: np.ndarray, elapsed: float | None = None) -> bool:
        """Whether the next BGR frame, `elapsed` seconds after the last, starts another scene."""
        current = thumbnail(image)
        if _edges(current).std() < 0.1:  # a blank frame: what follows it is compared in its place
            return False
        previous, self.previous = self.previous, current
        if previous is None:
            return False
        score = likeness(previous, current)
        if elapsed and elapsed > GAP:
            layouts = (cv2.GaussianBlur(grey, (0, 0), 6) for grey in (previous, current))
            return score < UNRELATED and _correlation(*layouts) < SAME_LAYOUT
        cut = score < max(UNRELATED, DROP * self.usual)
        self.usual = 0.0 if cut else self.usual + (score - self.usual) / 3
        return cut
