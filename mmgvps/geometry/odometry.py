"""The camera's path, from the scenery's points."""

import numpy as np

from mmgvps.errors import GeometryError
from mmgvps.geometry.rig_check import TURNED, RigError
from mmgvps.geometry.rigid import LEAST_STATIC, Motion, camera_motion, disparity_excess
from mmgvps.geometry.view import STATIC, View

MAX_EXCESS = 3.5  # pixels of disparity; KITTI's own calibration gives up to 1.7
TRUSTED = 0.5  # the share of an excess that is corrected; KITTI's LiDAR confirms about this much
LEAP = (1.7, 20.0)  # a camera whose speed grows so many times, at so many m/s^2, has lost a frame


class Odometry:
    """Follows one scene.

    Attributes:
        path: To the axes of the frame whose index is `origin`. None while tracking is lost.
        pace: The last motion, for one second.
        apparent: The last motion as the uncorrected disparities show it, and so the things' too.
    """

    def __init__(self) -> None:
        self.path: Motion | None = None
        self.pace: Motion | None = None
        self.origin, self.excesses, self.apparent = 0, np.zeros(0), Motion()

    def begin(self, view: View) -> None:
        if np.count_nonzero(view.owners == STATIC) >= LEAST_STATIC:
            self.path, self.origin = Motion(), view.index

    def step(self, view: View, before: View | None, seconds: float, steady: bool) -> Motion | None:
        """The motion since `before`, if there is one. `steady` seconds are only assumed."""
        self.apparent = Motion()
        motion = before and self._measure(view, before, seconds)
        if not (before and motion):
            self.path = self.pace = None
            return None
        earlier, speed = self.pace.distance if self.pace else 0, motion.distance / seconds
        if steady and earlier > 1 and speed > max(LEAP[0] * earlier, earlier + LEAP[1] * seconds):
            raise GeometryError(
                f"the camera's speed leaps from {earlier:.1f} to {speed:.1f} m/s at frame "
                f"{view.index}, so frames seem to have been dropped; give their times with "
                "--timestamps, in place of a steady rate"
            )
        if not self.path:
            self.path, self.origin = Motion(), before.index
        self.path, self.pace = self.path.then(motion), motion.times(1 / seconds)
        return motion

    def _measure(self, view: View, before: View, seconds: float) -> Motion | None:
        static = view.seen[view.owners == STATIC]
        guesses = [view.by_flow(static)]
        if self.pace:
            guesses.append(view.project(self.pace.times(seconds)(view.lift(static))))
        earlier = view.earlier(before, static, guesses)
        motion = camera_motion(view, static, earlier)
        self.apparent = motion or Motion()
        if not (motion and view.right):
            return motion
        # Rows hardly tell that a view is turned sideways, but the parallax of driving does.
        excess, variance, gain = disparity_excess(view, motion, static, earlier)
        if variance < 0.1:
            self.excesses = np.append(self.excesses[-14:], excess)
        usual = np.median(self.excesses) if len(self.excesses) else 0
        if abs(usual) > MAX_EXCESS:
            raise RigError(TURNED)
        return Motion(motion.rotation, motion.shift + TRUSTED * usual * gain)
