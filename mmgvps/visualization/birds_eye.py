"""The tracks seen from above."""

from collections.abc import Sequence

import cv2
import numpy as np

from mmgvps.structures.label_space import distinct_colour
from mmgvps.structures.result import Track

REACH = 60.0  # metres ahead of the camera
ARROW = 0.5  # seconds of motion that a track's line shows
GREY = (110, 110, 110)


class BirdsEye:
    """A square map with the camera at the bottom, looking up."""

    def __init__(self, side: int) -> None:
        self.side, self.scale = side, 0.95 * side / REACH
        self.font = (cv2.FONT_HERSHEY_SIMPLEX, max(side / 1100, 0.3))
        self.grid = np.full((side, side, 3), 30, np.uint8)
        for metres in range(10, int(REACH) + 1, 10):
            radius = round(metres * self.scale)
            cv2.circle(self.grid, self.pixel(0, 0), radius, (65, 65, 65), 1, cv2.LINE_AA)
            cv2.putText(self.grid, f"{metres} m", self.pixel(0.5, metres - 2), *self.font, GREY)
        cv2.drawMarker(self.grid, self.pixel(0, 0), (255, 255, 255), cv2.MARKER_TRIANGLE_UP, 9)

    def pixel(self, x: float, z: float) -> tuple[int, int]:
        x, z = np.clip([x, z], -10 * REACH, 10 * REACH).tolist()
        return round(self.side / 2 + x * self.scale), round(0.97 * self.side - z * self.scale)

    def draw(self, tracks: Sequence[Track]) -> np.ndarray:
        """A dot for each track, and a line along its velocity relative to the camera."""
        canvas = self.grid.copy()
        for track in tracks:
            if track.position:
                (x, _, z), colour = track.position, distinct_colour(track.id)[::-1]
                dx, _, dz = track.velocity or (0, 0, 0)
                centre, tip = self.pixel(x, z), self.pixel(x + ARROW * dx, z + ARROW * dz)
                cv2.line(canvas, centre, tip, colour, 1, cv2.LINE_AA)
                cv2.circle(canvas, centre, round(0.8 * self.scale), colour, -1, cv2.LINE_AA)
                cv2.putText(canvas, str(track.id), self.pixel(x + 1.2, z), *self.font, colour)
        return canvas
