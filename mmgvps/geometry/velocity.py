"""A Kalman filter on one track's velocity over the ground, in the camera's present axes."""

from dataclasses import dataclass, field

import numpy as np

from mmgvps.geometry.rigid import Motion

SPREAD = np.diag([8.0, 1.0, 12.0]) ** 2  # of velocities before anything is measured
WANDER = np.diag([1.0, 0.3, 1.0]) ** 2  # the variance that a second adds
TURNING = 0.04  # the error of a measured velocity, as a share of it, since things also turn
SWERVE = 0.5  # seconds over which accelerations are averaged
SURPRISE = 3.0  # standard deviations past which a measurement counts for less and less
# In m/s, the spread of the measured velocities of what stands, of what walks and of what drives.
SPEEDS = (0.25, 1.2, 6.0)


@dataclass
class Follower:
    position: np.ndarray = field(default_factory=lambda: np.full(3, np.nan))
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(3))
    covariance: np.ndarray = field(default_factory=SPREAD.copy)
    acceleration: np.ndarray = field(default_factory=lambda: np.zeros(3))
    measured: bool = False
    unseen: float = 0.0  # seconds

    def advance(self, motion: Motion, elapsed: float) -> None:
        turn = motion.rotation
        self.position = motion.reverse(self.position + elapsed * self.velocity)
        self.velocity, self.acceleration = self.velocity @ turn, self.acceleration @ turn
        self.acceleration *= np.exp(-elapsed / SWERVE)
        self.covariance = turn.T @ self.covariance @ turn + elapsed * WANDER
        self.unseen += elapsed

    def observe(self, velocity: np.ndarray, noise: np.ndarray) -> None:
        noise = noise + np.eye(3) * TURNING**2 * (velocity @ velocity)
        news = velocity - self.velocity
        surprise = news @ np.linalg.solve(self.covariance + noise, news) / SURPRISE**2
        if surprise > 1:  # either the measurement or the estimate is wrong
            noise = noise * surprise + np.outer(news, news) / SURPRISE**2
            self.covariance = self.covariance + np.outer(news, news) / SURPRISE**4
        gain = self.covariance @ np.linalg.inv(self.covariance + noise)
        if self.measured:
            self.acceleration += gain @ news / SWERVE
        self.velocity, self.measured = self.velocity + gain @ news, True
        self.covariance = self.covariance - gain @ self.covariance

    def doubt(self) -> np.ndarray:
        """The covariance, and more while it swerves: the filter lags, and its parts then differ."""
        return self.covariance + np.outer(self.acceleration, self.acceleration) * (SWERVE / 2) ** 2

    def chance_of_moving(self) -> float:
        """From even odds, by which explains the velocity across the ground better."""
        spreads = self.covariance[::2, ::2] + np.multiply.outer(np.square(SPEEDS), np.eye(2))
        misfits = np.linalg.inv(spreads) @ self.velocity[::2] @ self.velocity[::2]
        misfits += np.log(np.linalg.det(spreads))
        still, *moving = np.exp((misfits.min() - misfits) / 2).tolist()
        return sum(moving) / (sum(moving) + len(moving) * still)
