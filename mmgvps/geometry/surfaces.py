"""Where each thing's visible surface is, and how large."""

from typing import NamedTuple

import numpy as np

from mmgvps.geometry.view import View

SAMPLES = 600  # pixels of one thing, about; more add nothing
# Of a stereo pair: the shares of a thing's points that the right view must confirm, and of its
# pixels that must have depth. A near, glossy car has 0.2 and 0.6; one out of reach, 0.1 and 0.3.
CONFIRMED, COVERED = 0.15, 0.4
FEW = 4  # a thing with fewer points goes by the whole frame's share
DISPARITY_ERROR = (0.5, 0.7)  # pixels: what all points share, and the error of a single one
MASK_ERROR = (1.0, 0.03)  # of the middle of a mask: pixels, and a share of its extent
LONGEST = 3.0  # a thing's depth lies within so many of its widths or heights from its middle


class Surface(NamedTuple):
    position: np.ndarray  # metres; the mean of the middle half of its points
    covariance: np.ndarray
    size: np.ndarray  # along the three axes


def _middle(values: np.ndarray) -> np.ndarray:
    """A median would resist outliers as well, but would keep the steps of disparity and pixels."""
    return np.sort(values, 0)[len(values) // 4 : len(values) - len(values) // 4].mean(0)


def surfaces(view: View, count: int) -> list[Surface | None]:
    """Of the things numbered 1 to `count`; None where depth is unknown or cannot be confirmed."""
    pixels = np.flatnonzero(view.groups - np.uint16(1) < count)  # 0 wraps round
    numbers = view.groups.take(pixels)
    ends = np.bincount(numbers, minlength=count + 1).cumsum()
    masks = np.split(pixels[np.argsort(numbers, kind="stable")], ends)
    return [_surface(view, number, masks[number]) for number in range(1, count + 1)]


def _surface(view: View, number: int, mask: np.ndarray) -> Surface | None:
    y, x = np.divmod(mask[:: len(mask) // SAMPLES + 1 | 1], view.groups.shape[1])
    pixels, confirmed = np.stack([x, y], 1), int((view.owners == number).sum())
    disparity, tried = view.disparity_at(pixels), view.tried[number : number + 1].sum()
    known = disparity > 0
    share = confirmed / tried if tried >= FEW else view.confirmed
    if not known.any() or (view.right and (share < CONFIRMED or known.mean() < COVERED)):
        return None
    points = view.lift(np.column_stack([pixels, disparity])[known])
    position = _middle(points)
    depth, extent = position[2], np.ptp(pixels, axis=0) + 1
    per_pixel = depth / view.focal
    low, high = np.percentile(points[:, 2], [25, 75])
    shared, single = DISPARITY_ERROR
    doubt = np.hypot(shared, single / max(confirmed, 1) ** 0.5)
    along = position / depth * np.hypot(doubt * depth**2 / view.product, 0.15 * (high - low))
    across = per_pixel * np.hypot(MASK_ERROR[0], MASK_ERROR[1] * extent)
    covariance = np.outer(along, along) + np.diag(np.append(across, 0) ** 2)
    # A mask's rim holds some of what lies behind the thing.
    reach = min(LONGEST * per_pixel * extent.max(), 2 * (high - low) + 0.1 * depth)
    near = np.abs(points[:, 2] - depth) <= reach
    size = np.ptp(np.percentile(points[near | ~near.any()], [1, 99], 0), axis=0) + per_pixel
    return Surface(position, covariance, size)
