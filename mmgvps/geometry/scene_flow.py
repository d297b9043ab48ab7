"""Things' positions and velocities in the left camera's axes: x right, y down, z forward."""

import numpy as np

from mmgvps.geometry.warping import source_pixels
from mmgvps.structures.camera import Camera
from mmgvps.structures.flow import Flow

SAMPLES = 2000  # pixels of one thing, about; more add nothing
MEMORY = 0.5  # seconds over which a velocity is averaged


def lift(x: np.ndarray, y: np.ndarray, depth: np.ndarray, camera: Camera) -> np.ndarray:
    """The points [N, 3] at the pixels (x, y); z is 0 where the depth is unknown."""
    height, width = depth.shape
    cx, cy = camera.centre or ((width - 1) / 2, (height - 1) / 2)
    z = depth[y, x]
    return np.stack([(x - cx) * z / camera.focal, (y - cy) * z / camera.focal, z], 1)


def _typical(vectors: np.ndarray, least: int) -> np.ndarray:
    """The mean of the middle half of `vectors` [N, 3], or NaN if there are not `least` of them.

    A median would resist outliers as well, but would keep the steps of disparity and of pixels.
    """
    if len(vectors) < least:
        return np.full(3, np.nan)
    return np.sort(vectors, 0)[len(vectors) // 4 : len(vectors) - len(vectors) // 4].mean(0)


class SceneFlow:
    """Follows one video."""

    def __init__(self) -> None:
        self.before: np.ndarray | None = None  # the previous frame's depth on things
        self.averages: dict[int, np.ndarray] = {}  # by track: summed velocities, then their weight

    def skip(self) -> None:
        """Pass over a frame without depth."""
        self.before = None

    def measure(
        self,
        instances: np.ndarray,
        count: int,
        depth: np.ndarray,
        camera: Camera,
        flow: Flow | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The middle of each thing's visible surface, and its shift since the previous frame.

        Both are [count, 3] in metres, NaN where unknown. Flow that leads off things is left out.
        """
        before, self.before = self.before, depth * (instances > 0)
        pixels = np.flatnonzero(self.before)
        owners = instances.take(pixels)
        groups = np.split(
            pixels[np.argsort(owners, kind="stable")],
            np.bincount(owners, minlength=count + 1).cumsum(),
        )
        sources = None if flow is None or before is None else source_pixels(flow)
        positions, shifts = np.full((2, count, 3), np.nan)
        for row, group in enumerate(groups[1 : count + 1]):
            group = group[:: len(group) // SAMPLES + 1]
            y, x = np.divmod(group, depth.shape[1])
            points = lift(x, y, depth, camera)
            positions[row] = _typical(points, 1)
            if sources is not None and before is not None:
                origins = sources.take(group)
                seen = origins < depth.size
                y, x = np.divmod(origins[seen], depth.shape[1])
                earlier = lift(x, y, before, camera)
                shifts[row] = _typical(
                    (points[seen] - earlier)[earlier[:, 2] > 0], len(group) // 4 + 1
                )
        return positions, shifts

    def velocities(self, ids: np.ndarray, shifts: np.ndarray, elapsed: float | None) -> np.ndarray:
        """Each track's shifts, averaged with weights that fade, in metres a second [N, 3].

        They are NaN without `elapsed`, the seconds since the previous frame.
        """
        if not elapsed:
            return np.full_like(shifts, np.nan)
        fade = np.exp(-elapsed / MEMORY)
        self.averages = {k: fade * v for k, v in self.averages.items() if v[3] > 0.01}
        velocities = np.full_like(shifts, np.nan)
        for row, (id_, shift) in enumerate(zip(ids.tolist(), shifts, strict=True)):
            if not np.isnan(shift).any():
                self.averages[id_] = self.averages.get(id_, 0) + np.append(shift / elapsed, 1)
            if id_ in self.averages:
                velocities[row] = self.averages[id_][:3] / self.averages[id_][3]
        return velocities
