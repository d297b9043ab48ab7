"""The tracks and the path driven, seen from above."""

from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from mmgvps.structures.camera import CameraPose
from mmgvps.structures.label_space import distinct_colour
from mmgvps.structures.result import Track

REACH, BEHIND = 60.0, 20.0  # metres from the camera
ARROW = 0.5  # seconds of motion that a track's line shows
STRIDE = 0.5  # metres between the points of the path
GREY, WHITE = (130, 130, 130), (255, 255, 255)


class BirdsEye:
    """A square map on which the camera looks up. It follows one video."""

    def __init__(self, side: int) -> None:
        self.side, self.scale = side, 0.97 * side / (REACH + BEHIND)
        self.font = (cv2.FONT_HERSHEY_SIMPLEX, max(side / 1100, 0.3))
        self.path: deque[tuple[float, ...]] = deque(maxlen=400)
        self.origin: int | None = None
        self.grid = np.full((side, side, 3), 30, np.uint8)
        for metres in range(10, int(REACH) + 1, 10):
            radius = round(metres * self.scale)
            cv2.circle(self.grid, self.pixel(0, 0), radius, (65, 65, 65), 1, cv2.LINE_AA)
            cv2.putText(self.grid, f"{metres} m", self.pixel(0.5, metres - 3), *self.font, GREY)
        for row, (moving, text) in enumerate(
            [(True, "moving"), (False, "standing"), (None, "unknown")]
        ):
            self._mark(self.grid, self.pixel(-38, -9 - 4 * row), moving, GREY)
            cv2.putText(self.grid, text, self.pixel(-36, -10 - 4 * row), *self.font, GREY)
        cv2.drawMarker(self.grid, self.pixel(0, 0), WHITE, cv2.MARKER_TRIANGLE_UP, 9)

    def pixel(self, x: float, z: float) -> tuple[int, int]:
        x, z = np.clip([x, z], -10 * REACH, 10 * REACH).tolist()
        return round(self.side / 2 + x * self.scale), round(self.side - (z + BEHIND) * self.scale)

    def _mark(
        self,
        canvas: np.ndarray,
        centre: tuple[int, int],
        moving: bool | None,
        colour: Sequence[int],
    ) -> None:
        radius = max(round(0.9 * self.scale), 2)
        if moving is None:
            cv2.circle(canvas, centre, radius - 1, colour, -1, cv2.LINE_AA)
        elif moving:
            cv2.circle(canvas, centre, radius, colour, -1, cv2.LINE_AA)
            cv2.circle(canvas, centre, radius + 2, WHITE, 1, cv2.LINE_AA)
        else:
            cv2.drawMarker(canvas, centre, colour, cv2.MARKER_SQUARE, 2 * radius)

    def draw(self, tracks: Sequence[Track], pose: CameraPose | None = None) -> np.ndarray:
        """A line shows a track's motion: over the ground, or without a pose against the camera."""
        canvas = self.grid.copy()
        if pose:
            self._draw_path(canvas, pose)
        for track in tracks:
            if track.position:
                (x, _, z), colour = track.position, distinct_colour(track.id)[::-1]
                dx, _, dz = track.velocity or (0, 0, 0)
                if pose and track.world_velocity:
                    dx, _, dz = np.array(track.world_velocity) @ pose.rotation
                centre, tip = self.pixel(x, z), self.pixel(x + ARROW * dx, z + ARROW * dz)
                cv2.line(canvas, centre, tip, colour, 1, cv2.LINE_AA)
                self._mark(canvas, centre, track.moving, colour)
                cv2.putText(canvas, str(track.id), self.pixel(x + 1.4, z), *self.font, colour)
        return canvas

    def _draw_path(self, canvas: np.ndarray, pose: CameraPose) -> None:
        if pose.origin != self.origin:
            self.origin = pose.origin
            self.path.clear()
        if not self.path or np.linalg.norm(np.subtract(self.path[-1], pose.position)) > STRIDE:
            self.path.append(pose.position)
        places = (np.array([*self.path, pose.position]) - pose.position) @ pose.rotation
        points = self.pixel(0, 0) + places[:, ::2] * [self.scale, -self.scale]
        cv2.polylines(canvas, [points.round().astype(np.int32)], False, WHITE, 1, cv2.LINE_AA)
        if pose.speed is not None:
            cv2.putText(canvas, f"{pose.speed:.1f} m/s", self.pixel(3, -4), *self.font, WHITE)
