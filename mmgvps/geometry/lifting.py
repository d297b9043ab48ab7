"""From pixels and depth to metres, in the left camera's axes: x right, y down, z forward."""

import numpy as np

from mmgvps.structures.camera import Camera


def lift(pixels: np.ndarray, depth: np.ndarray, camera: Camera) -> np.ndarray:
    """The points [N, 3] at flat pixel indices [N]; z is 0 where the depth is unknown."""
    height, width = depth.shape
    cx, cy = camera.centre or ((width - 1) / 2, (height - 1) / 2)
    y, x = np.divmod(pixels, width)
    z = depth.take(pixels)
    return np.stack([(x - cx) * z / camera.focal, (y - cy) * z / camera.focal, z], 1)


def _typical(vectors: np.ndarray, owners: np.ndarray) -> dict[int, np.ndarray]:
    """For each owner in `owners` [N], the mean of the middle half of its `vectors` [N, 3].

    A median would resist outliers as well, but would keep the steps of disparity and of pixels.
    """
    order = np.argsort(owners, kind="stable")
    names, first = np.unique(owners[order], return_index=True)
    groups = np.split(vectors[order], first[1:])
    return {
        int(name): np.sort(group, 0)[len(group) // 4 : len(group) - len(group) // 4].mean(0)
        for name, group in zip(names, groups, strict=False)
    }


def track_positions(tracks: np.ndarray, depth: np.ndarray, camera: Camera) -> dict[int, np.ndarray]:
    """The middle of each track's visible surface, given the track ids [H, W]."""
    pixels = np.flatnonzero((tracks > 0) & (depth > 0))
    return _typical(lift(pixels, depth, camera), tracks.take(pixels))


def track_shifts(
    tracks: np.ndarray, depth: np.ndarray, before: np.ndarray, sources: np.ndarray, camera: Camera
) -> dict[int, np.ndarray]:
    """How far each track has moved relative to the camera, by its scene flow.

    Args:
        before: The previous frame's depth.
        sources: See `warping.source_cells`.
    """
    pixels = np.flatnonzero((tracks > 0) & (depth > 0))
    pixels = pixels[np.append(before, 0).take(sources.take(pixels)) > 0]
    shifts = lift(pixels, depth, camera) - lift(sources.take(pixels), before, camera)
    return _typical(shifts, tracks.take(pixels))
