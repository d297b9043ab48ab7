"""Rigid motions that explain where points were seen a frame before, with their uncertainty.

Points are fitted as x, y and disparity, in which errors are about equal near and far.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np

from mmgvps.geometry.view import View

NOISE = np.array([0.3, 0.3, 0.2])  # pixels; a point with twice this error has a fifth of the weight
BIAS = np.array([0.12, 0.12, 0.05])  # pixels of error that all the points of a thing share
LEAST_STATIC, LEAST_SHARE = 15, 0.3  # of the scenery's points that must agree on a motion
LEAST_POINTS = 3  # of a thing


@dataclass(frozen=True, eq=False)
class Motion:
    """Takes a fixed point from the camera's present axes to earlier ones."""

    rotation: np.ndarray = field(default_factory=lambda: np.eye(3))
    shift: np.ndarray = field(default_factory=lambda: np.zeros(3))  # the camera, in those axes

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return points @ self.rotation.T + self.shift

    @property
    def distance(self) -> float:
        return float(np.linalg.norm(self.shift))

    def reverse(self, points: np.ndarray) -> np.ndarray:
        return (points - self.shift) @ self.rotation

    def then(self, later: "Motion") -> "Motion":
        return Motion(self.rotation @ later.rotation, self(later.shift))

    def times(self, factor: float) -> "Motion":
        turn = cv2.Rodrigues(self.rotation)[0]
        return Motion(cv2.Rodrigues(turn * factor)[0], self.shift * factor)


def _linearised(
    view: View, points: np.ndarray, seen: np.ndarray, slack: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Errors [..., 3] in units of `NOISE`, their slopes [..., 3, 3] by `points`, and weights."""
    expected, depth = view.project(points), points[..., 2].clip(0.1)
    errors = np.nan_to_num((seen - expected) / NOISE)
    slopes = np.zeros((*points.shape, 3))
    slopes[..., 0, 0] = slopes[..., 1, 1] = view.focal
    slopes[..., 2] = [*view.rectifier.pinhole.centre, 0] - expected
    weights = np.isfinite(seen[..., 0]) / (1 + (errors**2).sum(-1) / slack**2)
    return errors, slopes / depth[..., None, None] / NOISE[:, None], weights


def _by_motion(moved: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The slopes [N, 3, 6] by a small further turn and shift."""
    return np.concatenate([np.cross(moved[:, None], slopes), slopes], 2)


def _solve(slopes: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """A Gauss-Newton step, and its covariance."""
    slopes = slopes.reshape(errors.size, -1)
    weighted = slopes.T * weights.repeat(3)
    covariance = np.linalg.inv(weighted @ slopes + 1e-6 * np.eye(len(weighted)))
    return covariance @ weighted @ errors.ravel(), covariance


def disparity_excess(
    view: View, motion: Motion, now: np.ndarray, before: np.ndarray
) -> tuple[float, float, np.ndarray]:
    """The pixels by which the parallax shows all disparities too large, and their variance.

    Last comes what the motion's shift gains for each pixel that is taken off them.
    """
    moved, nudge = motion(view.lift(now)), np.array([0, 0, 0.01])
    errors, slopes, weights = _linearised(view, moved, before, 8)
    change = view.project(moved) + nudge - view.project(motion(view.lift(now + nudge)))
    slopes = np.dstack([_by_motion(moved, slopes), change / nudge[2] / NOISE])
    step, covariance = _solve(slopes, errors, weights)
    return step[6], covariance[6, 6], covariance[3:6, 6] / covariance[6, 6]


def camera_motion(view: View, now: np.ndarray, before: np.ndarray) -> Motion | None:
    """From static points as seen [N, 3], or None if too few of them agree."""
    found = np.isfinite(before[:, 0])
    points, before = view.lift(now[found]), before[found]
    if len(points) < LEAST_STATIC:
        return None
    solved, turn, shift, _ = cv2.solvePnPRansac(
        points,
        before[:, :2].copy(),
        view.rectifier.pinhole.matrix,
        None,  # type: ignore[arg-type]
        reprojectionError=2.0,
        flags=cv2.SOLVEPNP_AP3P,
    )
    if not solved or not np.isfinite([turn, shift]).all():
        return None
    motion = Motion(cv2.Rodrigues(turn)[0], shift.ravel())
    for slack in (16, 8, 4, 2, 2, 2):
        moved = motion(points)
        errors, slopes, weights = _linearised(view, moved, before, slack)
        step, _ = _solve(_by_motion(moved, slopes), errors, weights)
        motion = Motion(cv2.Rodrigues(step[:3])[0], step[3:]).then(motion)
    agreeing = np.count_nonzero(weights > 0.15)
    return motion if agreeing >= max(LEAST_STATIC, LEAST_SHARE * len(points)) else None


def own_shifts(
    view: View, motion: Motion, now: np.ndarray, before: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How far each of N things has moved by itself [N, 3], and the covariances [N, 3, 3].

    `now` and `before` are [N, K, 3], NaN where a thing has fewer points. A shift is in the present
    axes, and NaN if too few points agree on it.
    """
    found = np.isfinite(before[..., :1])
    still, earlier = (view.lift(np.where(found, seen, 1)) for seen in (now, before))
    still = motion(still)
    shifts = np.ma.median(np.ma.array(still - earlier, mask=~found.repeat(3, 2)), 1).filled(0)
    for slack in (32, 16, 8, 4, 2, 2, 2):
        errors, slopes, weights = _linearised(view, still - shifts[:, None], before, slack)
        weighted = slopes * weights[..., None, None]
        inverse = np.linalg.inv(np.einsum("nkij,nkil->njl", weighted, slopes) + 1e-6 * np.eye(3))
        shifts -= np.einsum("nij,nj->ni", inverse, np.einsum("nkij,nki->nj", weighted, errors))
    spread = (weights * (errors**2).sum(2)).sum(1) + 3
    spread /= 3 * (weights.sum(1) - 1).clip(1)
    shared = inverse @ weighted.sum(1).transpose(0, 2, 1) * (BIAS / NOISE)
    # Neighbouring patches overlap, so only about half of them are independent.
    covariances = 2 * spread[:, None, None] * inverse + shared @ shared.transpose(0, 2, 1)
    agreeing = np.count_nonzero(weights > 0.15, 1)
    shifts[agreeing < np.maximum(LEAST_POINTS, LEAST_SHARE * found.sum((1, 2)))] = np.nan
    return shifts @ motion.rotation, motion.rotation.T @ covariances @ motion.rotation
