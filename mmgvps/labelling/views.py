"""Altered copies of a labelled image, so that a decoder learns more than its few scenes."""

import cv2
import numpy as np


def altered(
    image: np.ndarray, classes: np.ndarray, sky: int | None, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A mirrored, closer view with its `classes` [H, W]; often by night or in haze.

    Args:
        sky: The class that goes dark at night.
    """
    height, width = image.shape[:2]
    rows = max(round(height * random.uniform(0.8, 1)), 1)
    columns = min(round(rows * random.uniform(1.5, 2.4)), width)
    y, x = random.integers(height - rows + 1), random.integers(width - columns + 1)
    image, classes = (a[y : y + rows, x : x + columns][:, ::-1].copy() for a in (image, classes))
    light: np.ndarray = image.astype(np.float32) / 255
    lot = random.random()
    if lot < 0.45:
        light = _by_night(light, classes == sky, random)
    elif lot < 0.65:
        veil = np.linspace(random.uniform(0.3, 0.6), 0.1, rows).reshape(-1, 1, 1)
        light = light * (1 - veil) + veil * random.uniform(0.5, 0.8)
    light = cv2.GaussianBlur(light, (0, 0), random.uniform(0.2, 1.1))
    return (light * 255).clip(0, 255).astype(np.uint8), classes


def _by_night(light: np.ndarray, sky: np.ndarray, random: np.random.Generator) -> np.ndarray:
    height, width = sky.shape
    lamps = cv2.resize(random.lognormal(0, 0.7, (3, 5)), (width, height))[..., None]
    tint = np.array([random.uniform(0.5, 1), random.uniform(0.75, 1), 1])
    downward = np.linspace(0.3, 1, height).reshape(-1, 1, 1)
    lit = light ** random.uniform(1.1, 1.8) * random.uniform(0.25, 0.6) * lamps * downward * tint
    cover = cv2.GaussianBlur(sky.astype(np.float32), (0, 0), 1.5)[..., None]
    glow = random.uniform(0, 0.12) * random.uniform(0.6, 1, 3) * downward
    return lit * (1 - cover) + glow * cover + random.normal(0, 0.01, (height, width, 1))
