"""The street in 3D. Units are metres and seconds; x points right, y down and z along the road.

The road's surface is at y = 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from mmgvps.io.classes import TRAIN_IDS
from mmgvps.structures.panoptic import segments_of

LANE = 3.0
KERB = 1.5 * LANE + 2.1  # from the middle of the road, past three lanes and the parking strip
PAINTS = np.array([(200, 200, 205), (60, 55, 55), (45, 45, 170), (150, 90, 50), (130, 130, 125)])


class Finish(IntEnum):
    PLAIN = 0
    WINDOWS = 1
    LANES = 2
    GLAZED = 3


# A solid is an upright box or, if `round`, an ellipsoid. It moves at a constant velocity.
SOLID = np.dtype(
    [
        ("centre", "f4", 3),  # at time 0
        ("half", "f4", 3),
        ("velocity", "f4", 3),
        ("colour", "f4", 3),  # BGR
        ("grain", "f4"),  # strength of the texture
        ("segment", "u4"),
        ("finish", "u1"),
        ("round", "?"),
    ]
)


@dataclass(frozen=True, eq=False)
class Scene:
    solids: np.ndarray  # of SOLID; the first is the sky, which has no extent
    speed: float
    phase: float

    def pose(self, time: float) -> tuple[np.ndarray, float]:
        """The left camera's position, and its turn to the right in radians."""
        sway = self.phase + 0.8 * time
        position = np.array([0.4 * np.sin(sway), -2.1, self.speed * time], np.float32)
        return position, float(0.07 * np.cos(sway))


class _Builder:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.rows: list[tuple] = []
        self.tracks = count(1)

    def add(
        self,
        name: str,
        base: Sequence[float],
        size: Sequence[float],
        colour: ArrayLike,
        grain: float = 0.25,
        *,
        track: int = 0,
        speed: float = 0.0,
        finish: Finish = Finish.PLAIN,
        round_: bool = False,
    ) -> None:
        """Add a solid whose underside is centred on `base`: x, height above the road, z."""
        centre, half = (base[0], -base[1] - size[1] / 2, base[2]), np.divide(size, 2)
        segment = segments_of(TRAIN_IDS[name], track)
        self.rows.append((centre, half, (0, 0, speed), colour, grain, segment, finish, round_))

    def near(self, colour: Sequence[float], spread: float) -> np.ndarray:
        return np.multiply(colour, self.rng.uniform(1 - spread, 1 + spread)) + self.rng.normal(
            0, 6, 3
        )

    def car(self, x: float, z: float, speed: float, paint: np.ndarray) -> None:
        width, roof, length = self.rng.uniform((1.65, 0.45, 3.8), (1.9, 0.75, 4.6))
        parts = [
            ((x, 0.28, z), (width, 0.62, length), paint, Finish.PLAIN),
            ((x, 0.9, z), (0.86 * width, roof, 0.55 * length), paint, Finish.GLAZED),
        ]
        for side in (-0.41 * width, 0.41 * width):
            lamps = np.array([70, 70, 220] if speed >= 0 else [210, 240, 245])
            parts.append(((x + side, 0.66, z), (0.26, 0.14, length + 0.04), lamps, Finish.PLAIN))
            for axle in (-0.3 * length, 0.3 * length):
                wheel = ((x + side, 0, z + axle), (0.38, 0.55, 0.62), np.full(3, 30), Finish.PLAIN)
                parts.append(wheel)
        track = next(self.tracks)
        for base, size, colour, finish in parts:
            self.add("car", base, size, colour, 0.14, track=track, speed=speed, finish=finish)

    def person(self, x: float, z: float) -> None:
        track, speed, legs = (
            next(self.tracks),
            self.rng.uniform(-1.6, 1.6),
            self.rng.uniform(0.75, 0.95),
        )
        trousers, coat = self.rng.uniform(20, 110, 3), self.rng.uniform(30, 240, 3)
        parts = [
            ((x - 0.13, 0.12, z), (0.2, legs, 0.24), trousers, False),
            ((x + 0.13, 0.12, z), (0.2, legs, 0.24), trousers, False),
            ((x, 0.12 + legs, z), (0.58, 0.62, 0.34), coat, False),
            ((x, 0.72 + legs, z), (0.28, 0.32, 0.28), self.near((110, 140, 185), 0.3), True),
        ]
        for base, size, colour, round_ in parts:
            self.add("person", base, size, colour, track=track, speed=speed, round_=round_)

    def spots(self, start: float, end: float, least: float, most: float) -> np.ndarray:
        """Positions along the road with random gaps from `least` to `most`."""
        gaps = self.rng.uniform(least, most, int((end - start) / least) + 1)
        positions = start - least + gaps.cumsum()
        return positions[positions < end]

    def roadside(self, side: int, end: float) -> None:
        rng, paving = self.rng, self.near((160, 160, 165), 0.15)
        self.add("sidewalk", (side * (KERB + 30), 0, 0), (60, 0.12, 2 * end + 900), paving)
        edges = self.spots(-5, end + 90, 9, 18)
        for z, length in zip(edges, np.diff(edges), strict=False):
            size, wall = (10, rng.uniform(6, 15), length), self.near((140, 155, 175), 0.35)
            base = (side * (KERB + rng.uniform(8.2, 10)), 0, z + length / 2)
            self.add("building", base, size, wall, finish=Finish.WINDOWS)
        for z in self.spots(3, end, 12, 26):
            self.add(
                "pole", (side * (KERB + 0.2), 0, z), (0.24, 5.5, 0.24), self.near((95,) * 3, 0.2)
            )
        for z in self.spots(3, end + 20, 9, 30):
            x, crown = side * (KERB + 2.7), rng.uniform(2.6, 4.4)
            self.add("vegetation", (x, 0, z), (0.35, 3, 0.35), (45, 65, 90))
            leaves = self.near((55, 125, 70), 0.25)
            self.add("vegetation", (x, 2.5, z), (crown,) * 3, leaves, 0.6, round_=True)
        for z in self.spots(7, end - 15, 5, 22):
            self.person(side * (KERB + rng.uniform(0.7, 2.1)), z)
        for z in self.spots(4, end - 12, 17, 34):  # rows of look-alikes
            if rng.random() < 0.6:
                self.person(side * (KERB - 2.3), z + rng.uniform(-6, 6))  # beside the cars
            paint = rng.choice(PAINTS)
            for place in range(rng.integers(1, 4)):
                self.car(side * (KERB - 1.05), z + 5.3 * place, 0, paint)


def make_scene(seed: Sequence[int], duration: float) -> Scene:
    """A street long enough to drive along for `duration` seconds."""
    rng = np.random.default_rng(seed)
    street, speed = _Builder(rng), rng.uniform(4, 9)
    end = 50 + speed * duration
    street.add("sky", (0, 0, 0), (0, 0, 0), street.near((235, 205, 170), 0.08), 0.05)
    asphalt = street.near((95, 95, 95), 0.25)
    street.add("road", (0, -1, 0), (2 * KERB, 1, 2 * end + 900), asphalt, finish=Finish.LANES)
    for side in (-1, 1):
        street.roadside(side, end)
    paint, ahead = rng.choice(PAINTS), rng.uniform(9, 20)
    street.car(0, ahead, speed + rng.uniform(0, 1.5), paint)
    street.car(LANE - 0.4, ahead + rng.uniform(-4, 3), speed + rng.uniform(-2.5, 2), paint)
    oncoming = -rng.uniform(4, 9)
    for z in street.spots(6, end - 10 - oncoming * duration, 8, 35):
        street.car(-LANE, z, oncoming, rng.choice(PAINTS))
    return Scene(np.array(street.rows, SOLID), speed, rng.uniform(0, 2 * np.pi))
