"""A ray caster for the street."""

from functools import cache

import cv2
import numpy as np

from mmgvps.datasets.synthetic.scene import LANE, Finish, Scene
from mmgvps.structures.camera import Camera
from mmgvps.structures.panoptic import Runs

SKY_DEPTH = 1e4
NEAREST = 0.2
BASELINE = 0.5  # metres


def street_camera(size: tuple[int, int]) -> Camera:
    height, width = size
    return Camera(0.8 * width, BASELINE, ((width - 1) / 2, (height - 1) / 2))


@cache
def _noise() -> np.ndarray:
    return np.random.default_rng(0).uniform(-1, 1, (256, 256)).astype(np.float32)


def _turn(yaw: float) -> np.ndarray:
    """From camera axes to world axes."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]], np.float32)


class View:
    """What the left or the right camera sees at one time."""

    def __init__(
        self, scene: Scene, time: float, size: tuple[int, int], right: bool = False
    ) -> None:
        self.scene, self.size, self.time = scene, size, time
        self.camera = street_camera(size)
        position, yaw = scene.pose(time)
        self.turn = _turn(yaw)
        self.position = position + right * BASELINE * self.turn[:, 0]
        self.centres = scene.solids["centre"] + time * scene.solids["velocity"] - self.position
        # The ray of a pixel is (x[column], y[row], z[column]) times its depth.
        down, across = ((np.arange(n) - (n - 1) / 2 + 1e-4) / self.camera.focal for n in size)
        x, _, z = self.turn @ np.stack([across, 0 * across, np.ones_like(across)])
        self.rays = [axis.astype(np.float32) for axis in (x[None], down[:, None], z[None])]
        self.distance = np.full(size, SKY_DEPTH, np.float32)
        self.solid = np.zeros(size, np.intp)
        for index, window in self._windows():
            self._cast(index, window)

    def _pixels(self, points: np.ndarray) -> np.ndarray:
        """Project [..., 3] in camera axes to (x, y)."""
        depth = np.maximum(points[..., 2:], NEAREST)
        return points[..., :2] / depth * self.camera.focal + np.array(
            self.camera.centre, np.float32
        )

    def _windows(self) -> list[tuple[int, tuple[slice, slice]]]:
        """The part of the image that each solid in view may cover."""
        signs = np.indices((2, 2, 2)).reshape(3, -1).T * 2 - 1
        corners = (self.centres[:, None] + signs * self.scene.solids["half"][:, None]) @ self.turn
        pixels, limit = self._pixels(corners), np.array(self.size[::-1])
        low, high = (
            np.floor(pixels.min(1)).clip(0, limit),
            np.ceil(pixels.max(1) + 1).clip(0, limit),
        )
        in_front = corners[..., 2] > NEAREST
        low[~in_front.all(1)], high[~in_front.all(1)] = 0, limit
        boxes = np.hstack([low, high]).astype(int)
        seen = np.flatnonzero(in_front.any(1) & (high > low).all(1))
        return [
            (int(i), np.s_[boxes[i, 1] : boxes[i, 3], boxes[i, 0] : boxes[i, 2]]) for i in seen if i
        ]

    def _cast(self, index: int, window: tuple[slice, slice]) -> None:
        solid, (rows, columns) = self.scene.solids[index], window
        # In units of the solid's half sides, it is the unit sphere or the cube from -1 to 1.
        rays = self.rays[0][:, columns], self.rays[1][rows], self.rays[2][:, columns]
        x, y, z = (ray / half for ray, half in zip(rays, solid["half"], strict=True))
        cx, cy, cz = centre = self.centres[index] / solid["half"]
        if solid["round"]:
            a, b = x * x + z * z + y * y, x * cx + z * cz + y * cy
            reach = b * b - a * (centre @ centre - 1)
            depth, hit = (b - np.sqrt(np.abs(reach))) / a, reach > 0
        else:
            slabs = [(c / ray, 1 / np.abs(ray)) for c, ray in ((cx, x), (cz, z), (cy, y))]
            enter, leave = [m - h for m, h in slabs], [m + h for m, h in slabs]
            depth = np.maximum(np.maximum(enter[0], enter[1]), enter[2])
            hit = depth <= np.minimum(np.minimum(leave[0], leave[1]), leave[2])
        hit &= (depth > NEAREST) & (depth < self.distance[window])
        np.copyto(self.distance[window], depth, where=hit)
        np.copyto(self.solid[window], index, where=hit)

    def _field(self, name: str) -> np.ndarray:
        return self.scene.solids[name].take(self.solid, axis=0)

    def depth(self) -> np.ndarray:
        return self.distance * (self.solid > 0)

    def segments(self) -> Runs:
        return Runs.of(self._field("segment"))

    def motion(self, time: float) -> np.ndarray:
        """[H, W, 2]: how far each pixel's surface point has moved in the left view at `time`."""
        points = np.stack([ray * self.distance for ray in self.rays], 2)
        position, yaw = self.scene.pose(time)
        moved = points + (self.position - position) + (time - self.time) * self._field("velocity")
        return self._pixels(moved @ _turn(yaw)) - self._pixels(points @ self.turn)

    def image(self) -> np.ndarray:
        """uint8 BGR. Textures are fixed to the solids, so stereo and flow can match them."""
        sides = np.maximum(self.scene.solids["half"], 1e-3)
        x, y, z = (
            ray * self.distance - self.centres[:, axis].take(self.solid)
            for axis, ray in enumerate(self.rays)
        )
        nx, ny, nz = (
            np.abs(p) / sides[:, axis].take(self.solid) for axis, p in enumerate((x, y, z))
        )
        flat, end_on, sky = (ny > nx) & (ny > nz), nz > nx, self.solid == 0
        flat &= ~self._field("round") & ~sky
        u, v = np.where(flat | end_on, x, z), np.where(flat, z, y)
        u[sky], v[sky] = x[sky] / 3e3, y[sky] / 1e3

        texture = np.zeros(self.size, np.float32)
        footprint = np.where(sky, 1, self.distance) / self.camera.focal  # metres per pixel
        footprint[flat] *= 1 + self.distance[flat] / 5
        for period in (0.06, 0.2, 0.7):
            layer = cv2.remap(
                _noise(), u / period, v / period, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP
            )
            texture += layer * np.clip(period / footprint - 0.7, 0, 1)  # fades before it aliases
        light = np.where(flat | sky, 1.0, np.where(end_on, 0.9, 0.72)).astype(np.float32)

        def stripes(position: np.ndarray, period: float, share: float) -> np.ndarray:
            turns = position / period
            return turns - np.floor(turns) < share

        finish, colour = self._field("finish"), self._field("colour")
        glass = (finish == Finish.WINDOWS) & stripes(u, 2.4, 0.5) & stripes(v, 3, 0.45)
        glass |= (finish == Finish.GLAZED) & (ny < 0.7) & (np.minimum(nx, nz) < 0.85)
        colour[glass] = (105, 85, 70)
        colour[
            (finish == Finish.LANES) & stripes(x + LANE / 2, LANE, 0.05) & stripes(z, 6, 0.5)
        ] = 225
        colour *= (light * (1 + 0.7 * self._field("grain") * texture))[..., None]
        return cv2.GaussianBlur(colour.clip(0, 255).astype(np.uint8), (3, 3), 0.55)
