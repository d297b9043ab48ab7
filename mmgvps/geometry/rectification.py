"""Between a camera's own images and rectified ones of the same size.

Rectified views have square pixels and one principal point, so that depth is focal * baseline /
disparity and a point lies on one row of both.
"""

from functools import cached_property, lru_cache
from typing import Any

import cv2
import numpy as np

from mmgvps.structures.camera import Camera, Lens


class Rectifier:
    def __init__(self, camera: Camera, shape: tuple[int, int]) -> None:
        self.shape, focal = shape, camera.focal
        cx, cy = camera.centre or ((shape[1] - 1) / 2, (shape[0] - 1) / 2)
        self.pinhole = Lens((focal, focal), (cx, cy))
        self.lenses = camera.lenses or [
            Lens((focal, focal * camera.aspect), (x, cy)) for x in (cx, cx - camera.offset)
        ]
        self.turn = np.reshape(self.lenses[0].rotation, (3, 3))  # from the left camera's axes
        self.maps = [None if lens == self.pinhole else self._map(lens) for lens in self.lenses]

    def _map(self, lens: Lens) -> np.ndarray:
        """Where each rectified pixel lies in the view [H, W, 2]."""
        module: Any = cv2.fisheye if lens.fisheye else cv2
        matrices = (*_terms(lens), self.pinhole.matrix)
        return np.dstack(module.initUndistortRectifyMap(*matrices, self.shape[::-1], cv2.CV_32FC1))

    def image(self, pixels: np.ndarray, view: int = 0) -> np.ndarray:
        """The left view, or with 1 the right one."""
        sources: Any = self.maps[view]
        if sources is None:
            return pixels
        return cv2.remap(pixels, sources, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)  # type: ignore[call-overload]

    def labels(self, pixels: np.ndarray) -> np.ndarray:
        """A map on the left view, by the nearest pixel, and 0 outside it."""
        return pixels if self.maps[0] is None else _nearest(pixels, self.maps[0])

    def points(self, pixels: np.ndarray) -> np.ndarray:
        """Where the left view's `pixels` [N, 2] lie once rectified."""
        if self.maps[0] is None or not len(pixels):
            return pixels
        matrix, distortion, turn = _terms(lens := self.lenses[0])
        module: Any = cv2.fisheye if lens.fisheye else cv2
        points = pixels[:, None].astype(np.float32)
        return module.undistortPoints(points, matrix, distortion, R=turn, P=self.pinhole.matrix)[
            :, 0
        ]

    def sources(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The reverse of `points`, for whole pixels."""
        return np.stack([x, y], 1) if self.maps[0] is None else self.maps[0][y, x]

    def rays(self, points: np.ndarray) -> np.ndarray:
        """Rectified pixels [..., 2] as points [..., 3] at a depth of 1, in the rectified axes."""
        rays = np.ones((*points.shape[:-1], 3))
        rays[..., :2] = (points - self.pinhole.centre) / self.pinhole.focal[0]
        return rays

    @cached_property
    def _targets(self) -> np.ndarray:
        grid = np.indices(self.shape[::-1], np.float32).T
        return self.points(grid.reshape(-1, 2)).reshape(grid.shape)

    @cached_property
    def own_rays(self) -> np.ndarray:
        """[H, W, 3] for the left view's pixels, in its axes, at a rectified depth of 1."""
        return (self.rays(self._targets) @ self.turn).astype(np.float32)

    def own_depth(self, depth: np.ndarray) -> np.ndarray:
        """From the rectified view's pixels and axis to the left view's."""
        if self.maps[0] is None:
            return depth
        return _nearest(depth, self._targets) * self.own_rays[..., 2].clip(0)

    def rectified_depth(self, depth: np.ndarray) -> np.ndarray:
        """The reverse of `own_depth`."""
        return depth if self.maps[0] is None else self.labels(depth / self.own_rays[..., 2]).clip(0)


@lru_cache(8)
def rectifier_of(camera: Camera, shape: tuple[int, int]) -> Rectifier:
    return Rectifier(camera, shape)


def _terms(lens: Lens) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rotation = np.array(lens.rotation, float).reshape(3, 3)
    return lens.matrix, np.array(lens.distortion or [0.0] * 4), rotation


def _nearest(pixels: np.ndarray, sources: np.ndarray) -> np.ndarray:
    return cv2.remap(pixels, sources, None, cv2.INTER_NEAREST)  # type: ignore[call-overload]
