"""Counts for one video, gathered a frame at a time."""

from collections import deque
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmgvps.errors import InputError
from mmgvps.evaluation.faults import PerfectLinks
from mmgvps.evaluation.overlap import Overlap
from mmgvps.evaluation.stq import association, class_overlaps
from mmgvps.evaluation.tracking import Sightings, tracking_counts
from mmgvps.evaluation.vpq import first_classes, match_tubes
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import tracks_of


@dataclass(frozen=True)
class Protocol:
    """How a benchmark is scored; see `Reader`.

    With `ids_name_tubes`, a predicted id that changes class inside a window stays one tube, of its
    first class. That is how submissions are scored. Otherwise a change of class splits the tube.
    """

    name: str
    label_space: LabelSpace
    windows: tuple[int, ...]
    things_only: bool = False
    ids_name_tubes: bool = False

    def __post_init__(self) -> None:
        if not self.windows or min(self.windows) < 1:
            raise InputError(f"windows are numbers of frames, from 1; got {list(self.windows)}")
        object.__setattr__(self, "windows", tuple(sorted(set(self.windows))))

    @property
    def scored(self) -> int:
        """The number of classes, from the first, that count."""
        return self.label_space.num_things if self.things_only else len(self.label_space)

    def conform_prediction(self, segments: np.ndarray) -> np.ndarray:
        space = self.label_space
        if self.things_only:
            return np.where(space.is_thing(segments), segments, space.ids[space.num_things])
        return space.conform(segments)


@dataclass
class VideoCounts:
    video: str
    frames: int
    tubes: dict[int, np.ndarray]  # per window length, and always for 1: see `match_tubes`
    classes: np.ndarray  # see `class_overlaps`
    association: np.ndarray  # one value per true track
    switches: list[dict[str, Any]]
    linked: dict[int, np.ndarray]  # as `tubes`, with `PerfectLinks`
    worst: list[dict[str, Any]]  # frames
    tracking: np.ndarray  # see `tracking_counts`


def worst_of(frames: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """The ten that lose the most segments' worth of quality."""
    return sorted((row for row in frames if row["loss"] > 0), key=lambda row: -row["loss"])[:10]


class Tally:
    """Holds the tables of the last few frames and of the video's tracks, never a label map."""

    def __init__(self, video: str, protocol: Protocol) -> None:
        self.protocol, self.space = protocol, protocol.label_space
        self.video, self.frames = video, 0
        self.tubes = {n: np.zeros((4, len(self.space))) for n in (1, *protocol.windows)}
        self.linked, self.relink = deepcopy(self.tubes), PerfectLinks(self.space)
        self.recent: deque[tuple[Overlap, Overlap]] = deque(maxlen=max(protocol.windows))
        self.worst: list[dict[str, Any]] = []
        self.whole: list[Overlap] = []
        self.sightings: list[Sightings] = []
        self.last_match: dict[int, int] = {}
        self.switches: list[dict[str, Any]] = []

    def add(self, frame: str, table: Overlap) -> None:
        """Count the next labelled frame. Its segments must conform to the label space."""
        self.frames += 1
        self.recent.append((table, self.relink(table)))
        self.whole.append(table)
        self.sightings.append(Sightings.of(table, self.space))
        if len(self.whole) > 256:
            self.whole = [Overlap.join(self.whole).merged()]
        for length in self.tubes:
            if length > len(self.recent):
                continue
            window, relinked = map(Overlap.join, zip(*list(self.recent)[-length:], strict=True))
            if self.protocol.ids_name_tubes:
                window = window._replace(prediction=first_classes(window.prediction))
            counts, hits = match_tubes(window.merged(), self.space)
            self.tubes[length] += counts
            self.linked[length] += (
                counts if length == 1 else match_tubes(relinked.merged(), self.space)[0]
            )
            if length == 1:
                self._note_faults(frame, counts[:, : self.protocol.scored].sum(1))
                self._note_switches(frame, hits.where(self.space.is_thing(hits.truth)))

    def _note_faults(self, frame: str, counts: np.ndarray) -> None:
        tp, false, missed, iou = counts.tolist()
        row = {"video": self.video, "frame": frame, "missed": int(missed), "false": int(false)}
        self.worst = worst_of([*self.worst, {**row, "loss": (missed + false) / 2 + tp - iou}])

    def _note_switches(self, frame: str, hits: Overlap) -> None:
        for truth, track in zip(
            hits.truth.tolist(), tracks_of(hits.prediction).tolist(), strict=True
        ):
            before = self.last_match.get(truth, track)
            self.last_match[truth] = track
            if before != track:
                name, number = self.space.name_of(truth), int(tracks_of(truth))
                where = {"video": self.video, "frame": frame, "class": name, "object": number}
                self.switches.append({**where, "from": before, "to": track})

    def counts(self) -> VideoCounts:
        whole = Overlap.join(self.whole).merged()
        stq = class_overlaps(whole, self.space), association(whole, self.space)
        tracking = tracking_counts(self.sightings, self.space)
        return VideoCounts(
            self.video,
            self.frames,
            self.tubes,
            *stq,
            self.switches,
            self.linked,
            self.worst,
            tracking,
        )
