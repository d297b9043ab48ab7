"""The camera's path and the things' motion in metres: x right, y down, z forward."""

from typing import Any

import numpy as np

from mmgvps.errors import GeometryError
from mmgvps.geometry.patches import ranks
from mmgvps.geometry.rig_check import TURNED, RigError
from mmgvps.geometry.rigid import LEAST_STATIC, Motion, camera_motion, disparity_excess, own_shifts
from mmgvps.geometry.surfaces import Surface, surfaces
from mmgvps.geometry.velocity import Follower
from mmgvps.geometry.view import STATIC, THING_POINTS, View
from mmgvps.structures.camera import CameraPose
from mmgvps.structures.frame import Frame

ASSUMED_STEP = 0.1  # seconds; without times it serves the tracker, and no speed is given
BRIDGE = 1.0  # seconds of frames without depth or texture, across which the path goes on
MEMORY = 3.0  # seconds for which a hidden track is followed
CAMERA_ERROR = (0.1, 0.01, 0.004)  # of its velocity: m/s, a share of it, and radians a second
# Beyond these standard deviations, a value is of no use.
MAX_POSITION_ERROR, MAX_VELOCITY_ERROR, MAX_SIZE_ERROR = 10.0, 2.0, 1.0
UNDECIDED = (0.2, 0.75)  # chances of moving. Below them, the velocity is drawn toward standing
MAX_EXCESS = 3.5  # pixels of disparity; KITTI's own calibration gives up to 1.7
LEAP = (1.7, 20.0)  # a camera whose speed grows so many times, at so many m/s^2, has lost a frame


class SceneFlow:
    """Follows one scene. For each frame, call `measure` and then, with the ids, `describe`."""

    def __init__(self) -> None:
        self.index, self.origin, self.skipped = -1, 0, 0  # indices of frames, and a count
        self.before: View | None = None
        self.before_index, self.waited = 0, 0.0  # of that view, and the seconds since it
        self.path: Motion | None = None  # to the origin's axes; None while tracking is lost
        self.pace: Motion | None = None  # the camera's last motion, for one second
        self.followers: dict[int, Follower] = {}
        self.grounded = True  # they are measured against the scenery, not against the camera
        self.excesses: list[float] = []
        self.pose: CameraPose | None = None

    def measure(
        self, frame: Frame, groups: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `count` things' positions, and their shifts relative to the camera: NaN if unknown.

        `groups` is as `View` takes it.
        """
        self.index = self.index + 1 if frame.index is None else frame.index
        self.pose, self.timed, self.skipped = None, frame.elapsed is not None, self.skipped + 1
        self.waited += frame.elapsed or ASSUMED_STEP
        self.surfaces: list[Surface | None] = [None] * count
        self.shifts, self.noises = np.full((count, 3), np.nan), np.zeros((count, 3, 3))
        self.motion, self.step = Motion(), self.waited
        if frame.depth is not None and frame.camera:
            view = View(frame, groups)
            self.turn, self.surfaces = view.rectifier.turn, surfaces(view, count)
            if len(view.seen) >= LEAST_STATIC:
                self._relate(view, frame.steady)
        positions = [s.position if s else np.full(3, np.nan) for s in self.surfaces]
        now = np.reshape(positions, (-1, 3))
        return now, now - self.motion(now - self.shifts)

    def expected(self) -> dict[int, np.ndarray]:
        """Where each track should be in the frame last measured."""
        return {id_: follower.position for id_, follower in self.followers.items()}

    def _relate(self, view: View, steady: bool) -> None:
        """Find the camera's motion since the last usable view, and from it the things' own."""
        before, motion = self.before if self.waited <= BRIDGE or self.skipped == 1 else None, None
        static = view.seen[view.owners == STATIC]
        if before:
            guesses = [view.by_flow(static)]
            if self.pace:
                guesses.append(view.project(self.pace.times(self.step)(view.lift(static))))
            earlier = view.earlier(before, static, guesses)
            if (motion := camera_motion(view, static, earlier)) and view.right:
                self._check_disparities(*disparity_excess(view, motion, static, earlier))
        if motion and steady:
            self._check_pace(motion)
        if motion and not self.path:
            self.path, self.origin = Motion(), self.before_index
        self.path = self.path.then(motion) if self.path and motion else None
        if not self.before and len(static) >= LEAST_STATIC:
            self.path, self.origin = Motion(), self.index
        self.pace, self.motion = motion and motion.times(1 / self.step), motion or Motion()
        if self.grounded != bool(motion) or not before:
            self.followers, self.grounded = {}, bool(motion)
        self.followers = {k: f for k, f in self.followers.items() if f.unseen < MEMORY}
        for follower in self.followers.values():
            follower.advance(self.motion, self.step)
        if before and self.surfaces:
            self._measure_things(view, before)
        if self.path:
            rotation = self.turn.T @ self.path.rotation @ self.turn
            rows = tuple(map(tuple, rotation.round(6).tolist()))
            speed = round(self.pace.distance, 3) if self.pace and self.timed else None
            self.pose = CameraPose(self._vector(self.path.shift), rows, speed, self.origin)
        self.before, self.before_index, self.waited, self.skipped = view, self.index, 0.0, 0

    def _check_disparities(self, excess: float, variance: float) -> None:
        """Rows hardly tell that a view is turned sideways, but the parallax of driving does."""
        if variance < 0.1:
            self.excesses = [*self.excesses[-8:], excess]
            if abs(np.median(self.excesses)) > MAX_EXCESS:
                raise RigError(TURNED)

    def _check_pace(self, motion: Motion) -> None:
        earlier = self.pace.distance if self.pace else 0
        speed = motion.distance / self.step
        if earlier > 1 and speed > max(LEAP[0] * earlier, earlier + LEAP[1] * self.step):
            raise GeometryError(
                f"the camera's speed leaps from {earlier:.1f} to {speed:.1f} m/s at frame "
                f"{self.index}, so frames seem to have been dropped; give their times with "
                "--timestamps, in place of a steady rate"
            )

    def _measure_things(self, view: View, before: View) -> None:
        own = view.owners != STATIC
        seen, rows = view.seen[own], view.owners[own] - 1
        guesses = [view.by_flow(seen), view.project(self.motion(view.lift(seen)))]
        table = np.full((2, len(self.surfaces), THING_POINTS, 3), np.nan)
        table[:, rows, ranks(rows)] = seen, view.earlier(before, seen, guesses)
        self.shifts, self.noises = own_shifts(view, self.motion, *table)

    def describe(self, ids: np.ndarray) -> list[dict[str, Any]]:
        """Filter each track's motion. Returns the fields of `Track` that are known for each."""
        described = []
        for id_, surface, shift, noise in zip(
            ids.tolist(), self.surfaces, self.shifts, self.noises, strict=True
        ):
            fields: dict[str, Any] = {}
            if surface:
                follower = self.followers.setdefault(id_, Follower())
                follower.position, follower.unseen = surface.position, 0.0
                if np.isfinite(shift).all():
                    follower.observe(shift / self.step, noise / self.step**2)
                fields = self._place(surface)
                if self.timed and follower.measured and not self.waited:
                    fields |= self._speed(follower)
            described.append(fields)
        return described

    def _place(self, surface: Surface) -> dict[str, Any]:
        errors = self._errors(surface.covariance)
        if max(errors) > MAX_POSITION_ERROR:
            return {}
        fields = {"position": self._vector(surface.position), "position_error": errors}
        if self.pose and self.path:
            fields["world_position"] = self._vector(self.path(surface.position))
        if max(errors) <= MAX_SIZE_ERROR:
            fields["size"] = tuple(surface.size.round(2).tolist())
        return fields

    def _speed(self, follower: Follower) -> dict[str, Any]:
        position, chance = follower.position, follower.chance_of_moving() if self.grounded else 1
        velocity = follower.velocity * min(chance / UNDECIDED[0], 1) ** 2
        least, share, turning = CAMERA_ERROR
        own = least + share * self.motion.distance / self.step
        sideways = np.cross(np.eye(3), position) * turning
        shrunk = follower.velocity - velocity
        errors = self._errors(
            follower.doubt() + np.outer(shrunk, shrunk) + own**2 * np.eye(3) + sideways.T @ sideways
        )
        if max(errors) > MAX_VELOCITY_ERROR:
            return {}
        relative = (position - self.motion(position - velocity * self.step)) / self.step
        fields: dict[str, Any] = {"velocity": self._vector(relative), "velocity_error": errors}
        if self.path:
            fields["world_velocity"] = self._vector(self.path.rotation @ velocity)
            if not UNDECIDED[0] < chance < UNDECIDED[1]:
                fields["moving"] = chance > 0.5
        return fields

    def _vector(self, rectified: np.ndarray) -> tuple[float, ...]:
        return tuple(((rectified @ self.turn).round(3) + 0.0).tolist())

    def _errors(self, covariance: np.ndarray) -> tuple[float, ...]:
        return tuple(np.sqrt((self.turn.T @ covariance @ self.turn).diagonal()).round(3).tolist())
