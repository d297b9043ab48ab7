"""One frame's points in 3D, and where the frame before saw them. All is in rectified pixels."""

from collections.abc import Sequence

import cv2
import numpy as np

from mmgvps.geometry import patches
from mmgvps.geometry.rectification import rectifier_of
from mmgvps.geometry.rig_check import MAX_SLIP, check_views
from mmgvps.geometry.warping import source_pixels
from mmgvps.structures.frame import Frame

STATIC = 2**16 - 1  # the group of the scenery; a thing's is 1 + its row
THING_POINTS = 48
STATIC_CELLS = 600  # each supplies one point
GIVEN = 400.0  # given depth is taken to be as exact as a pair's of this focal length x baseline
MAX_CORRECTION = (3.0, 1.0)  # pixels along and across the row, from the dense disparity


class View:
    """A frame that has depth and a camera.

    Args:
        groups: uint16 [H, W], `STATIC`, a thing's number, or 0 for what is of no use.

    Attributes:
        seen: [N, 3], x, y and disparity of the points whose depth could be confirmed.
        owners: [N], their groups.
        confirmed: Their share of all the points that were tried.
        tried: For each thing's number, how many points it offered.
    """

    def __init__(self, frame: Frame, groups: np.ndarray, index: int) -> None:
        assert frame.camera and frame.depth is not None
        self.rectifier = rectifier = rectifier_of(frame.camera, groups.shape)
        images = [frame.image] + ([] if frame.right is None else [frame.right])
        greys = [
            rectifier.image(cv2.cvtColor(x, cv2.COLOR_BGR2GRAY), i) for i, x in enumerate(images)
        ]
        self.left, self.right, *_ = *map(patches.texture, greys), None
        self.focal, baseline = frame.camera.focal, frame.camera.baseline
        self.product = self.focal * baseline if self.right and baseline else GIVEN
        self.depth, self.groups = rectifier.rectified_depth(frame.depth), rectifier.labels(groups)
        self.flow, self.index = frame.flow, index

        points, owners = self._choose()
        self.tried = np.bincount(owners[owners != STATIC])
        dense = self.disparity_at(points)
        disparity, good = dense, dense > 0
        if self.right:
            guesses = points - dense[:, None] * [1, 0]
            found, misfit = patches.follow(self.left, self.right, points, guesses)
            matched = good & np.isfinite(misfit)
            disparity, slips = (points - found).T
            good = matched & (np.abs(found - guesses) < MAX_CORRECTION).all(1) & (disparity > 0)
            if good.sum() < 0.25 * len(good) or np.mean(np.abs(slips[matched]) > MAX_SLIP) > 0.3:
                check_views(greys[0], greys[1], rectifier)
        self.seen, self.owners = np.column_stack([points, disparity])[good], owners[good]
        self.confirmed = good.sum() / max(len(good), 1)

    def _choose(self) -> tuple[np.ndarray, np.ndarray]:
        """Each thing's best corners, and the best one in each cell of a grid over the scenery."""
        points, owners = patches.corners(self.left, self.groups)
        column, row = (points // max(round((self.groups.size / STATIC_CELLS) ** 0.5), 1)).T
        static, first = owners == STATIC, owners[owners != STATIC].max(initial=0) + 1
        keys = np.where(static, first + row * (column.max(initial=0) + 1) + column, owners)
        kept = patches.ranks(keys) < np.where(static, 1, THING_POINTS)
        return points[kept], owners[kept]

    def disparity_at(self, points: np.ndarray) -> np.ndarray:
        depth = patches.at(self.depth, points)
        return np.divide(self.product, depth, np.zeros(len(depth)), where=depth > 0)

    def lift(self, seen: np.ndarray) -> np.ndarray:
        """From x, y and disparity [..., 3] to metres."""
        return self.rectifier.rays(seen[..., :2]) * (self.product / seen[..., 2:])

    def project(self, points: np.ndarray) -> np.ndarray:
        """The reverse of `lift`."""
        scaled = points * [self.focal, self.focal, 0] + [0, 0, self.product]
        return scaled / points[..., 2:].clip(0.1) + [*self.rectifier.pinhole.centre, 0]

    def by_flow(self, seen: np.ndarray) -> np.ndarray:
        """Where the frame's flow puts points in the frame before."""
        pixels = self.rectifier.sources(*seen[:, :2].astype(int).T)
        if self.flow is not None and self.flow.direction == "backward":
            pixels = pixels + patches.at(self.flow.vectors, pixels)
        elif self.flow is not None:
            y, x = np.divmod(patches.at(source_pixels(self.flow), pixels), self.groups.shape[1])
            pixels = np.stack([x, y], 1)
        return np.column_stack([self.rectifier.points(pixels), seen[:, 2]])

    def earlier(
        self, before: "View", seen: np.ndarray, guesses: Sequence[np.ndarray]
    ) -> np.ndarray:
        """What `before` saw of the points `seen`: [N, 3], NaN for those that are not found.

        Each point is sought from every one of the `guesses` [N, 3], and the best match counts.
        """
        starts, tries = np.concatenate(guesses), (len(guesses), len(seen))
        points = np.tile(seen[:, :2], (len(guesses), 1))
        found, misfit = patches.follow(self.left, before.left, points, starts[:, :2], levels=2)
        best = misfit.reshape(tries).argmin(0) * len(seen) + np.arange(len(seen))
        found, good = found[best], np.isfinite(misfit[best])
        disparity = before.disparity_at(found)
        good &= disparity > 0
        if self.right and before.right:
            # Following the right view too gives the change of disparity, free of either's bias.
            here, there = seen[:, :2] - seen[:, 2:] * [1, 0], found - disparity[:, None] * [1, 0]
            right, misfit = patches.follow(self.right, before.right, here, there)
            good &= np.isfinite(misfit) & (np.abs(right - there) < MAX_CORRECTION).all(1)
            disparity = found[:, 0] - right[:, 0]
        return np.where((good & (disparity > 0))[:, None], np.c_[found, disparity], np.nan)
