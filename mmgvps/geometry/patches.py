"""Finding small patches of one image again in another, to a fraction of a pixel."""

from typing import NamedTuple

import cv2
import numpy as np

SIDE = 9  # of a patch
MAX_MISFIT = 0.7  # of a match: the mean difference, as a share of the patch's own contrast
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.02)


class Texture(NamedTuple):
    detail: np.ndarray  # uint8, around 128; cameras and frames differ in brightness
    contrast: np.ndarray  # uint8, the mean size of that detail in each patch


def texture(grey: np.ndarray) -> Texture:
    detail = cv2.addWeighted(grey, 1, cv2.blur(grey, (21, 21)), -1, 128)
    return Texture(detail, cv2.blur(cv2.absdiff(detail, (128,) * 4), (SIDE, SIDE)))  # type: ignore[call-overload]


def at(pixels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The values nearest to `points` [N, 2]."""
    x, y = np.rint(points).clip(0, np.subtract(pixels.shape[1::-1], 1)).astype(int).T
    return pixels[y, x]


def follow(
    first: Texture, second: Texture, points: np.ndarray, guesses: np.ndarray, levels: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Where `points` [N, 2] are in `second`, and each match's misfit: infinite if there is none.

    Args:
        levels: Each doubles how far off the `guesses` may be, from about three pixels.
    """
    if not len(points):
        return points, np.zeros(0)
    found, status, errors = cv2.calcOpticalFlowPyrLK(
        first.detail,
        second.detail,
        np.ascontiguousarray(points, np.float32),
        np.array(guesses, np.float32, order="C"),
        winSize=(SIDE, SIDE),
        maxLevel=levels,
        criteria=_STOP,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    inside = ((found >= 2) & (found <= np.subtract(second.detail.shape[::-1], 3))).all(1)
    misfit = np.where(status, errors, np.inf).ravel() / (at(first.contrast, points) + 1.0)
    good = inside & (misfit < MAX_MISFIT)
    return np.where(good[:, None], found, guesses), np.where(good, misfit, np.inf)


def corners(image: Texture, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels [N, 2] that can be followed best, strongest first, and their `groups` [H, W].

    None lies in group 0, or where a patch's middle holds two groups.
    """
    strength = cv2.cornerMinEigenVal(image.detail, 5)
    square = np.ones((5, 5), np.uint8)
    pure = cv2.erode(groups, square) == cv2.dilate(groups, square)
    peaks = (strength >= cv2.dilate(strength, square[:3, :3])) & (strength > 3e-5) & pure
    flat = np.flatnonzero(peaks & (groups > 0))
    flat = flat[np.argsort(-strength.take(flat), kind="stable")]
    y, x = np.divmod(flat, groups.shape[1])
    return np.stack([x, y], 1), groups.take(flat).astype(int)


def ranks(keys: np.ndarray) -> np.ndarray:
    """For each entry, how many with the same key come before it."""
    order, counts = np.argsort(keys, kind="stable"), np.bincount(keys)
    found = np.empty_like(order)
    found[order] = np.arange(len(keys)) - np.repeat(counts.cumsum() - counts, counts)
    return found
