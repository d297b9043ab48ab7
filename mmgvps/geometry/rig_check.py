"""Whether two views are what their calibration says: left and right, row on row, of one moment."""

from dataclasses import replace

import cv2
import numpy as np

from mmgvps.errors import GeometryError
from mmgvps.geometry.patches import follow, texture
from mmgvps.geometry.rectification import Rectifier, rectifier_of
from mmgvps.structures.camera import Camera

PIXELS = 500_000  # larger views are shrunk to this area, in whose pixels the limits are
LEAST_MATCHES = 40
MAX_SLIP = 1.0  # pixels by which the rows may disagree, as a root mean square; KITTI has 0.4
MAX_YAW = 6.0  # pixels of disparity added by the turn that the rows suggest; KITTI suggests 4
FAR = 1.0  # pixels of disparity, of either sign, that say nothing of the views' order
TURNED = (
    "are badly rectified, or a frame apart: one is turned sideways, or has another principal point "
    "than the calibration says"
)


class RigError(GeometryError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"the stereo views {cause}")


def _matches(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points [N, 2] on two grey views, and how far left and up the right view has them."""
    orb = cv2.ORB.create(1500, nlevels=2, edgeThreshold=16, fastThreshold=8)
    (ours, our_looks), (theirs, their_looks) = (
        orb.detectAndCompute(v, None) for v in (left, right)
    )  # type: ignore[call-overload]
    if min(len(ours), len(theirs)) < LEAST_MATCHES:
        return np.zeros((0, 2)), np.zeros((0, 2))
    best = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(our_looks, their_looks, 2)
    clear = [first for first, second in best if first.distance < 0.75 * second.distance]
    pairs = np.float32([(ours[m.queryIdx].pt, theirs[m.trainIdx].pt) for m in clear])  # type: ignore[arg-type]
    points, guesses = np.reshape(pairs, (-1, 2, 2)).transpose(1, 0, 2)
    found, misfit = follow(texture(left), texture(right), points, guesses)
    good = np.isfinite(misfit) & (np.abs(found - points)[:, 1] < 0.15 * len(left))
    return points[good], (points - found)[good]


def _robust_fit(terms: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights of `terms` [N, K] that best give `values` [N], and how much each value counts."""
    trust = np.ones(len(values))
    for scale in np.geomspace(8, 0.3, 12):
        weights = np.linalg.lstsq(terms * trust[:, None], values * trust, rcond=None)[0]
        trust = 1 / (1 + ((values - terms @ weights) / scale) ** 2)
    return weights, trust


def check_views(left: np.ndarray, right: np.ndarray, rectifier: Rectifier) -> bool:
    """Refuse rectified grey views that would give false metres. False if they show too little."""
    points, shifts = _matches(left, right)
    if len(points) < LEAST_MATCHES:
        return False
    disparity, slip = shifts.T
    x, y, one = rectifier.rays(points).T
    # How a row slips if a view is pitched, rolled, turned, zoomed, or taken from further ahead.
    terms = np.stack([one + y * y, x, x * y, y, y * disparity], 1)
    weights, trust = _robust_fit(terms, slip)
    if (agreeing := trust > 0.3).sum() < LEAST_MATCHES:
        return False
    terms, disparity = terms[agreeing], disparity[agreeing]
    total, ahead = (np.sqrt(np.mean((terms[:, k:] @ weights[k:]) ** 2)) for k in (0, 4))
    spread = np.std(slip[agreeing] - terms @ weights)
    doubt = spread * np.sqrt(np.linalg.pinv(terms.T @ terms).diagonal())
    if total > MAX_SLIP and ahead > 0.6 * total and abs(weights[4]) > 5 * doubt[4]:
        raise RigError("were taken at different moments; is one of them a frame ahead?")
    if total > MAX_SLIP:
        raise RigError(
            f"are badly rectified, or a frame apart: their rows differ by {total:.1f} pixels. Give "
            "the calibration of the raw views, or calibrate the rig again"
        )
    if np.mean(disparity < -FAR) > 0.5 and np.mean(disparity > FAR) < 0.1:
        raise RigError("are swapped: the one given as left shows the scene from the right")
    beyond = (disparity < -2 * FAR) & (disparity > -0.05 * left.shape[1])  # further than infinity
    if beyond.mean() > 0.1 or abs(weights[2]) > MAX_YAW + 3 * doubt[2]:
        raise RigError(TURNED)
    if np.mean(np.abs(disparity) < 0.02) > 0.9:
        raise RigError("are one and the same image")
    return True


def settle(camera: Camera, left: np.ndarray, right: np.ndarray) -> Camera | None:
    """The camera that fits two BGR views, or None if they show too little to tell.

    A calibration of raw views also describes the rectified ones, and users have either.
    """
    factor, refusals = min((PIXELS / left[..., 0].size) ** 0.5, 1), []
    greys = [
        cv2.resize(
            cv2.cvtColor(view, cv2.COLOR_BGR2GRAY), None, None, factor, factor, cv2.INTER_AREA
        )
        for view in (left, right)
    ]
    for reading in dict.fromkeys([camera, replace(camera, lenses=())]):
        rectifier = rectifier_of(reading.scaled(factor), greys[0].shape)
        try:
            if check_views(rectifier.image(greys[0]), rectifier.image(greys[1], 1), rectifier):
                return reading
        except RigError as refusal:
            refusals.append(refusal)
    if refusals:
        raise refusals[0]
    return None
