"""A tracker that carries each object's own motion through occlusion. Not in the paper."""

from dataclasses import dataclass

import numpy as np
from mmengine.structures import InstanceData
from scipy.optimize import linear_sum_assignment

from mmgvps.models.trackers.masks import Warp, overlaps, to_ious, unit
from mmgvps.registry import MODELS
from mmgvps.structures.flow import Flow
from mmgvps.structures.panoptic import Runs

CLASSES = 256


@MODELS.register_module()
@dataclass
class MotionTracker:
    """The tracks of one video, matched by flow, motion, appearance and, where known, 3D position.

    A track's box moves as that of an object at a steady 3D velocity would. A detection far from
    that box and from the warped mask never matches, however alike it looks. `update` replaces the
    things' labels by the class that each track has mostly had.

    Args:
        fps: The frame rate assumed for a video that states none.
        patience: Seconds for which a hidden track is kept.
        threshold: The least similarity of a match. Raising it starts new tracks more readily.
        jitter: The expected error of a predicted box, as a share of its size.
        drift: How that error grows per second, again as a share of the size.
        surprise: How it grows with the distance that the box is predicted to move.
        unknown_speed: Sizes per second that a new track may move.
        agility: Seconds over which velocities are averaged.
        flow_weight: Of the warped masks' IoU, beside the motion cue's weight of 1.
        look_weight: Of the cosine of the association embeddings, or without them of the kernels.
        neutral_look: The cosine that counts neither for nor against a match.
        depth_weight: Of the distance from the predicted 3D position.
        class_cost: Of a detection whose class is not the track's.
    """

    fps: float = 10.0
    patience: float = 1.5
    threshold: float = 0.05
    jitter: float = 0.25
    drift: float = 0.4
    surprise: float = 0.45
    unknown_speed: float = 3.0
    agility: float = 0.25
    flow_weight: float = 0.6
    look_weight: float = 0.6
    neutral_look: float = 0.8
    depth_weight: float = 0.2
    class_cost: float = 0.3

    def __post_init__(self) -> None:
        self.reset()

    def reset(self, fps: float | None = None) -> None:
        self.interval, self.next_id = 1 / (fps or self.fps), 1
        self.tracks: InstanceData | None = None  # the visible ones, then the hidden ones
        self.visible = np.zeros((0, 0), np.int32)  # 0 or 1 + a row of `tracks`
        self.seen = 0  # the number of visible tracks

    def update(self, instances: np.ndarray, things: InstanceData, flow: Flow | None) -> np.ndarray:
        """Give a track id [N] to each of this frame's things; see `KernelFlowTracker.update`."""
        runs = Runs.of(instances)
        elapsed = things.get("elapsed") or self.interval
        tracks = current = _describe(runs, things, elapsed)
        if self.tracks is not None and len(self.tracks):
            self.tracks.age += elapsed
            ious = np.zeros((len(self.tracks), len(things)))
            ious[: self.seen] = self._ious(runs, len(things), flow)
            gains = (self._similarity(self.tracks, current, ious) - self.threshold).clip(0)
            old, new = linear_sum_assignment(gains, maximize=True)
            old, new = old[gains[old, new] > 0], new[gains[old, new] > 0]
            self._continue(self.tracks[old], current, new)
            waiting = np.flatnonzero(self.tracks.age < self.patience + 1e-6)
            tracks = InstanceData.cat([current, self.tracks[np.setdiff1d(waiting, old)]])

        born = np.flatnonzero(tracks.ids == 0)
        tracks.ids[born] = self.next_id + np.arange(len(born))
        self.next_id += len(born)
        self.tracks, self.visible, self.seen = tracks, instances, len(things)
        things.labels = current.votes.argmax(1)
        return tracks.ids[: len(things)].copy()

    def _ious(self, runs: Runs, count: int, flow: Flow | None) -> np.ndarray:
        moved = self.visible if flow is None else Warp(flow).labels(self.visible)
        joint = overlaps(Runs.of(moved), runs, self.seen, count)
        return to_ious(joint, joint.sum(0))

    def _similarity(self, old: InstanceData, new: InstanceData, ious: np.ndarray) -> np.ndarray:
        age = old.age[:, None]
        # What nears at a steady speed grows, and speeds up in the image, by this factor.
        zoom = 1 / (1 - old.growth[:, None] * age).clip(0.5, 2)
        travel = old.velocity * age * zoom
        sides = np.maximum((old.sides * zoom)[:, None], new.sides)
        size = np.sqrt(sides.prod(2, keepdims=True))
        rate = self.drift + self.unknown_speed * (old.watched == 0)[:, None]
        spread = self.jitter * sides + (
            size * (rate * np.sqrt(age * 0.1))[..., None] * (1, 0.3)
            + self.surprise * np.abs(travel)[:, None]
        )
        offset = (new.centre - (old.centre + travel)[:, None]) / spread
        resized = np.log(new.sides / (old.sides * zoom)[:, None]) / (1.0, 0.5)
        distance = (offset**2).sum(2) + (resized**2).sum(2) / (1 + age)
        # The less certain a prediction is, the less a hit on it says.
        motion = np.exp(-distance / 2) / (1 + age)

        similarity = motion + self.flow_weight * ious
        if old.looks.shape[1]:
            similarity += self.look_weight * (old.looks @ new.looks.T - self.neutral_look)
        similarity -= self.class_cost * (old.votes.argmax(1)[:, None] != new.votes.argmax(1))
        expected = old.position + np.nan_to_num(old.shift) * age
        # Stereo's error grows with the square of the depth; a visible middle moves by a metre.
        doubt = (1.5 + 0.003 * new.position[:, 2] ** 2) * (1 + 2 * age)
        miss = np.linalg.norm(new.position - expected[:, None], axis=2) / doubt
        similarity += self.depth_weight * np.nan_to_num(2 * np.exp(-(miss**2) / 2) - 1.5)
        return np.where((distance < 16) | (ious > 0.1), similarity, 0)

    def _continue(self, old: InstanceData, current: InstanceData, rows: np.ndarray) -> None:
        """Give the detections in `rows` the history of the tracks `old`."""
        new, age = current[rows], old.age[:, None]
        share = (age / (age + np.minimum(old.watched[:, None], self.agility))).astype(float)
        scale = (new.sides[:, 1] / old.sides[:, 1]).clip(2 / 3, 1.5)
        velocity = (new.centre - old.centre) / age
        current.ids[rows], current.watched[rows] = old.ids, old.watched + old.age
        current.velocity[rows] = old.velocity + share * (velocity - old.velocity)
        slow = old.age / (old.age + 2 * self.agility)  # heights are noisy, and change by occlusion
        current.growth[rows] = old.growth + slow * ((scale - 1) / old.age - old.growth)
        current.looks[rows] = unit(old.looks + new.looks)
        current.votes[rows] += old.votes
        shift = np.where(
            np.isnan(old.shift), new.shift, old.shift + share * (new.shift - old.shift)
        )
        current.shift[rows] = np.where(np.isnan(shift), old.shift, shift)


def _describe(instances: Runs, things: InstanceData, elapsed: float) -> InstanceData:
    """This frame's things as new tracks. Times are in seconds and boxes in pixels."""
    count = len(things)
    numbers, _, found = instances.regions()
    boxes = np.tile([0.0, 0, 1, 1], (count + 1, 1))  # a thing may have lost all its pixels
    boxes[numbers] = found
    votes = np.zeros((count, CLASSES))
    votes[np.arange(count), things.labels] = things.scores + 1e-6
    unknown = np.full((count, 3), np.nan)
    return InstanceData(
        ids=np.zeros(count, int),
        centre=(boxes[1:, :2] + boxes[1:, 2:]) / 2,
        sides=boxes[1:, 2:] - boxes[1:, :2],
        velocity=np.zeros((count, 2)),
        growth=np.zeros(count),  # of the height, as a share of it
        age=np.zeros(count),  # since it was last seen
        watched=np.zeros(count),  # from its first sight to its last
        looks=unit(things.get("embeddings", things.get("kernels", np.zeros((count, 0))))),
        votes=votes,
        position=things.get("positions", unknown),
        shift=things.get("shifts", unknown) / elapsed,  # metres a second
    )
