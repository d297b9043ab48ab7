"""Track ids for the labels of one video."""

from dataclasses import replace

import numpy as np
from mmengine.structures import InstanceData

from mmgvps.datasets.intake import Intake
from mmgvps.datasets.loading import as_frame
from mmgvps.geometry.flow import DIS
from mmgvps.models.segmentors.stream import Stream
from mmgvps.models.trackers.motion import MotionTracker
from mmgvps.structures.frame import Frame
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import Runs, classes_of, tracks_of
from mmgvps.structures.segmentation import Segmentation


class Linker:
    """Joins things by the tracker, except those that bring a track of their own.

    Args:
        reserved: The highest track that a thing may bring.
    """

    def __init__(self, space: LabelSpace, reserved: int) -> None:
        self.space, self.last = space, reserved
        self.intake, self.stream = Intake(None, False, None), Stream(MotionTracker(), space)
        self.tracks: dict[int, int] = {}  # by the tracker's id

    def link(self, image: np.ndarray, time: float | None, found: Segmentation) -> Runs:
        clip, things = self.intake.clip(Frame(image, time=time)), found.things
        clip["flow"] = DIS()(clip["prev_img"], image) if "prev_img" in clip else None
        seen = InstanceData(labels=things.labels, scores=np.ones(len(things)))
        self.stream.begin(frame := as_frame(clip))
        ids = self.stream.follow(frame, replace(found, things=seen)).tolist()
        tracks = things.tracks.tolist()
        for row, id_ in enumerate(ids):
            if not tracks[row]:
                track = self.tracks.get(id_, 0)
                tracks[row] = track if track and track not in tracks else self.last + 1
            self.tracks[id_], self.last = tracks[row], max(self.last, tracks[row])
        # The tracker steadies a detector's classes, but has no say in a person's.
        things.labels = np.where(things.scores < 1, seen.labels, things.labels)
        return found.segments(self.space, tracks, image.shape).map(self.space.conform)

    def replay(self, image: np.ndarray, time: float | None, labels: Runs) -> None:
        """Follow a frame that was labelled earlier, so that its tracks go on."""
        things = np.unique(labels.values[self.space.is_instance(labels.values)])
        rows = labels.map(lambda v: (np.searchsorted(things, v) + 1) * np.isin(v, things))
        known = InstanceData(
            labels=self.space.indices[classes_of(things)],
            scores=np.ones(len(things)),
            tracks=tracks_of(things),
        )
        instances = rows.dense().astype(np.int32)
        self.link(image, time, Segmentation(np.zeros(labels.shape, np.uint8), instances, known))
