"""With a whole video in view: which tracks are one object, and which are none."""

from bisect import bisect_left, bisect_right
from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from mmgvps.models.trackers.masks import unit
from mmgvps.structures.result import Track

END = 8  # sightings at each end of a track, from which its motion there is taken
GAP = 4.0  # seconds for which an object may be hidden
ALIKE = 0.8  # the least likeness of the colours of two tracks that are joined
REACH, DRIFT = 0.4, 0.4  # the largest miss, in sizes, and its growth per second
GROWTH = 1.5  # the largest ratio of their heights
EVIDENCE = 1.2  # the sum of scores under which a track is a flicker


@dataclass
class Life:
    """A track so far. A sighting is its time, the centre of its box, and that box's sides."""

    scene: int
    first: list[np.ndarray] = field(default_factory=list)
    last: deque[np.ndarray] = field(default_factory=lambda: deque(maxlen=END))
    votes: Counter[int] = field(default_factory=Counter)  # the summed scores of each class
    colours: np.ndarray | float = 0.0

    def add(self, track: Track, time: float, colours: np.ndarray) -> None:
        low, high = np.reshape(track.box, (2, 2))
        self.last.append(np.hstack([time, (low + high) / 2, high - low]))
        if len(self.first) < END:
            self.first.append(self.last[-1])
        self.votes[track.class_id] += track.score  # type: ignore[assignment]
        self.colours = self.colours + colours


def _course(sightings: np.ndarray, time: float) -> np.ndarray:
    """The centre at `time`, at the steady velocity that fits the sightings best."""
    times, centres = sightings[:, 0] - sightings[:, 0].mean(), sightings[:, 1:3]
    velocity = times @ centres / (times @ times + 1e-9)
    return centres.mean(0) + velocity * (time - sightings[:, 0].mean())


def _miss(earlier: Life, later: Life) -> float:
    """How far apart their courses are halfway through the gap, as a share of the most allowed."""
    before, after = np.array(earlier.last), np.array(later.first)
    sides = np.array([np.median(each[:, 3:], 0) for each in (before, after)])
    if (
        earlier.scene != later.scene
        or not earlier.votes.keys() & later.votes.keys()
        or unit(np.asarray(earlier.colours)) @ unit(np.asarray(later.colours)) < ALIKE
        or sides[:, 1].max() > GROWTH * sides[:, 1].min()
    ):
        return np.inf
    middle, gap = (after[0, 0] + before[-1, 0]) / 2, after[0, 0] - before[-1, 0]
    apart = np.linalg.norm(_course(before, middle) - _course(after, middle))
    return float(apart / np.sqrt(sides.max(0).prod()) / (REACH + DRIFT * gap))


def revise(lives: Mapping[int, Life]) -> dict[int, tuple[int, int]]:
    """For each track that is no flicker, the id and the class of its object."""
    ids = sorted(lives, key=lambda id_: lives[id_].first[0][0])
    starts, links = [lives[id_].first[0][0] for id_ in ids], []
    for id_ in ids:
        end = lives[id_].last[-1][0]
        successors = ids[bisect_right(starts, end) : bisect_left(starts, end + GAP)]
        for other in successors:
            if (miss := _miss(lives[id_], lives[other])) < 1:
                links.append((miss + (lives[other].first[0][0] - end) / GAP, id_, other))
    follows: dict[int, int] = {}
    continued = set()
    for _, earlier, later in sorted(links):
        if earlier not in continued and later not in follows:
            follows[later] = earlier
            continued.add(earlier)
    roots: dict[int, int] = {}
    votes: dict[int, Counter[int]] = {}
    for id_ in ids:
        roots[id_] = roots[follows[id_]] if id_ in follows else id_
        votes.setdefault(roots[id_], Counter()).update(lives[id_].votes)
    scenes: dict[int, set[float]] = {}
    for life in lives.values():
        scenes.setdefault(life.scene, set()).update(each[0] for each in life.first)
    return {
        id_: (root, votes[root].most_common(1)[0][0])
        for id_, root in roots.items()
        # A still, or a scene of a few frames, has no time to gather evidence.
        if votes[root].total() >= EVIDENCE or len(scenes[lives[id_].scene]) < END
    }
