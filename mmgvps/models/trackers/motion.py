"""A tracker that carries each object's own motion through occlusion. Not in the paper."""

from dataclasses import dataclass

import numpy as np
from mmengine.structures import InstanceData
from scipy.optimize import linear_sum_assignment

from mmgvps.models.layers.building import Config
from mmgvps.models.trackers.base import Tracker, Tracks
from mmgvps.models.trackers.colours import colours
from mmgvps.models.trackers.masks import Warp, cosines, overlaps, to_ious, unit
from mmgvps.registry import MODELS
from mmgvps.structures.frame import Frame
from mmgvps.structures.panoptic import Runs
from mmgvps.structures.segmentation import Segmentation

CLASSES = 256
NOWHERE = np.full(3, np.nan)
GATE, TOUCHING = 4, 0.1  # a match is within so many expected errors, or has such an IoU
MAX_ZOOM, MAX_GROWTH = 2, 1.5  # of a predicted box, and of a box between two sightings
WANDER_STEP = 0.1  # seconds; a box's error grows as a random walk with such steps
WANDER_AXES = (1, 0.3)  # things move less up and down than sideways
SIDE_ERRORS = (1.0, 0.5)  # of the logarithms of width and height; occlusion cuts widths most
SURFACE_ERROR = 1.5  # metres by which the middle of what is visible moves
STEREO_ERROR = 0.003  # metres per square metre of depth
DOUBLING = 0.5  # seconds hidden, after which the error of a position has doubled
COLOUR_MEMORY = 0.5  # seconds over which a track's colours are averaged
DEPTH_VOTES = (-1.5, 0.5)  # of a wide miss and of a hit in 3D


@dataclass(frozen=True)
class Settings:
    """The options of `MotionTracker`.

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
        colour_weight: Of the likeness of the colours, from 0 to 1.
        neutral_colour: The likeness that counts neither for nor against a match.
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
    colour_weight: float = 0.0
    neutral_colour: float = 0.6


@MODELS.register_module()
class MotionTracker(Tracker):
    """Matches by flow, motion, appearance and, where known, 3D position. It takes `Settings`.

    A track's box moves as that of an object at a steady 3D velocity would. A detection far from
    that box and from the warped mask never matches, however alike it looks. `update` replaces the
    things' labels by the class that each track has mostly had.
    """

    def __init__(self, init_cfg: Config | None = None, **settings: float) -> None:
        super().__init__(init_cfg)
        self.settings = Settings(**settings)

    def new_state(self) -> Tracks:
        return Tracks()

    def update(self, state: Tracks, frame: Frame, found: Segmentation) -> np.ndarray:
        runs, known, settings = Runs.of(found.instances), state.rows, self.settings
        elapsed, waiting = frame.elapsed or 1 / settings.fps, None
        current = _describe(runs, found.things)
        if settings.colour_weight:
            current.colours = colours(frame.image, runs, len(current))
        if len(known):
            known.age += elapsed
            places = [found.expected.get(id_, NOWHERE) for id_ in known.ids.tolist()]
            known.position = np.array(places)
            moved = state.visible if frame.flow is None else Warp(frame.flow).labels(state.visible)
            joint = overlaps(Runs.of(moved), runs, len(known), len(current))
            similarity = self._similarity(known, current, to_ious(joint, joint.sum(0)))
            gains = (similarity - settings.threshold).clip(0)
            old, new = linear_sum_assignment(gains, maximize=True)
            old, new = old[gains[old, new] > 0], new[gains[old, new] > 0]
            self._continue(known[old], current, new)
            waiting = np.setdiff1d(np.flatnonzero(known.age < settings.patience + 1e-6), old)
        found.things.labels = current.votes.argmax(1)
        return state.advance(current, found.instances, waiting)

    def _box_distance(self, old: InstanceData, new: InstanceData) -> np.ndarray:
        """Squared, in expected errors, of each new box from each track's predicted one."""
        age, settings = old.age[:, None], self.settings
        # What nears at a steady speed grows, and speeds up in the image, by this factor.
        zoom = 1 / (1 - old.growth[:, None] * age).clip(1 / MAX_ZOOM, MAX_ZOOM)
        travel = old.velocity * age * zoom
        sides = np.maximum((old.sides * zoom)[:, None], new.sides)
        size = np.sqrt(sides.prod(2, keepdims=True))
        rate = settings.drift + settings.unknown_speed * (old.watched == 0)[:, None]
        spread = settings.jitter * sides + (
            size * (rate * np.sqrt(age * WANDER_STEP))[..., None] * WANDER_AXES
            + settings.surprise * np.abs(travel)[:, None]
        )
        offset = (new.centre - (old.centre + travel)[:, None]) / spread
        resized = np.log(new.sides / (old.sides * zoom)[:, None]) / SIDE_ERRORS
        return (offset**2).sum(2) + (resized**2).sum(2) / (1 + age)

    def _similarity(self, old: InstanceData, new: InstanceData, ious: np.ndarray) -> np.ndarray:
        age, settings, distance = old.age[:, None], self.settings, self._box_distance(old, new)
        # The less certain a prediction is, the less a hit on it says.
        similarity = np.exp(-distance / 2) / (1 + age) + settings.flow_weight * ious
        if old.looks.shape[1]:
            similarity += settings.look_weight * (
                cosines(old.looks, new.looks) - settings.neutral_look
            )
        if settings.colour_weight:
            likeness = cosines(old.colours, new.colours)
            similarity += settings.colour_weight * (likeness - settings.neutral_colour)
        similarity -= settings.class_cost * (old.votes.argmax(1)[:, None] != new.votes.argmax(1))
        doubt = (SURFACE_ERROR + STEREO_ERROR * new.position[:, 2] ** 2) * (1 + age / DOUBLING)
        miss = np.linalg.norm(new.position - old.position[:, None], axis=2) / doubt
        nearness = np.interp(np.exp(-(miss**2) / 2), (0, 1), DEPTH_VOTES)
        similarity += settings.depth_weight * np.nan_to_num(nearness)
        return np.where((distance < GATE**2) | (ious > TOUCHING), similarity, 0)

    def _continue(self, old: InstanceData, current: InstanceData, rows: np.ndarray) -> None:
        """Give the detections in `rows` the history of the tracks `old`."""
        new, age = current[rows], old.age[:, None]
        share = age / (age + np.minimum(old.watched[:, None], self.settings.agility))
        scale = (new.sides[:, 1] / old.sides[:, 1]).clip(1 / MAX_GROWTH, MAX_GROWTH)
        velocity = (new.centre - old.centre) / age
        current.ids[rows], current.watched[rows] = old.ids, old.watched + old.age
        current.velocity[rows] = old.velocity + share * (velocity - old.velocity)
        slow = old.age / (old.age + 2 * self.settings.agility)  # occlusion changes heights too
        current.growth[rows] = old.growth + slow * ((scale - 1) / old.age - old.growth)
        current.looks[rows] = unit(old.looks + new.looks)
        if self.settings.colour_weight:
            fresh = age / (age + np.minimum(old.watched[:, None] + age, COLOUR_MEMORY))
            current.colours[rows] = unit(old.colours + fresh * (new.colours - old.colours))
        current.votes[rows] += old.votes


def _describe(instances: Runs, things: InstanceData) -> InstanceData:
    """This frame's things as new tracks. Times are in seconds and boxes in pixels."""
    count = len(things)
    numbers, _, found = instances.regions()
    boxes = np.tile([0.0, 0, 1, 1], (count + 1, 1))  # a thing may have lost all its pixels
    boxes[numbers] = found
    votes = np.zeros((count, CLASSES))
    votes[np.arange(count), things.labels] = things.scores + 1e-6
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
        position=things.get("positions", np.tile(NOWHERE, (count, 1))),
    )
