"""The things' places and motion in metres: x right, y down, z forward."""

from typing import Any

import numpy as np

from mmgvps.geometry.odometry import Odometry
from mmgvps.geometry.patches import ranks
from mmgvps.geometry.rigid import LEAST_STATIC, Motion, own_shifts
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


class SceneFlow:
    """Follows one scene. For each frame, call `measure` and then, with the ids, `describe`."""

    def __init__(self) -> None:
        self.odometry, self.index = Odometry(), -1
        self.before: View | None = None  # the last view that had enough points
        self.skipped, self.waited = 0, 0.0  # the frames and the seconds since it
        self.followers: dict[int, Follower] = {}
        self.grounded = True  # they are measured against the scenery, not against the camera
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
        self.followers = {
            k: f for k, f in self.followers.items() if f.unseen + self.waited < MEMORY
        }
        self.surfaces: list[Surface | None] = [None] * count
        self.shifts, self.noises = np.full((count, 3), np.nan), np.zeros((count, 3, 3))
        self.motion, self.step = Motion(), self.waited
        if frame.depth is not None and frame.camera:
            view = View(frame, groups, self.index)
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
        before = self.before if self.waited <= BRIDGE or self.skipped == 1 else None
        motion = self.odometry.step(view, before, self.step, steady)
        if not self.before:
            self.odometry.begin(view)
        if self.grounded != bool(motion) or not before:
            self.followers, self.grounded = {}, bool(motion)
        self.motion = motion or Motion()
        for follower in self.followers.values():
            follower.advance(self.motion, self.step)
        if before and self.surfaces:
            self._measure_things(view, before)
        if path := self.odometry.path:
            rows = tuple(map(tuple, (self.turn.T @ path.rotation @ self.turn).round(6).tolist()))
            speed = round(motion.distance / self.step, 3) if motion and self.timed else None
            self.pose = CameraPose(self._vector(path.shift), rows, speed, self.odometry.origin)
        self.before, self.waited, self.skipped = view, 0.0, 0

    def _measure_things(self, view: View, before: View) -> None:
        own = view.owners != STATIC
        seen, rows = view.seen[own], view.owners[own] - 1
        apparent = self.odometry.apparent
        guesses = [view.by_flow(seen), view.project(apparent(view.lift(seen)))]
        table = np.full((2, len(self.surfaces), THING_POINTS, 3), np.nan)
        table[:, rows, ranks(rows)] = seen, view.earlier(before, seen, guesses)
        self.shifts, self.noises = own_shifts(view, apparent, *table)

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
        if self.pose and (path := self.odometry.path):
            fields["world_position"] = self._vector(path(surface.position))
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
        if path := self.odometry.path:
            fields["world_velocity"] = self._vector(path.rotation @ velocity)
            if not UNDECIDED[0] < chance < UNDECIDED[1]:
                fields["moving"] = chance > 0.5
        return fields

    def _vector(self, rectified: np.ndarray) -> tuple[float, ...]:
        return tuple(((rectified @ self.turn).round(3) + 0.0).tolist())

    def _errors(self, covariance: np.ndarray) -> tuple[float, ...]:
        return tuple(np.sqrt((self.turn.T @ covariance @ self.turn).diagonal()).round(3).tolist())
