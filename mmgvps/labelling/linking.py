"""Track ids for the labels of one video."""

import numpy as np
from mmengine.structures import InstanceData

from mmgvps.apis.intake import Intake
from mmgvps.geometry.flow import DIS
from mmgvps.models.heads.decoding import Segmentation
from mmgvps.models.segmentors.online import Stream
from mmgvps.models.trackers.motion import MotionTracker
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import Runs, classes_of, segments_of, tracks_of


class Linker:
    """Joins things by the tracker, except those that bring a track of their own.

    Args:
        reserved: The highest track that a thing may bring.
    """

    def __init__(self, space: LabelSpace, fps: float | None, reserved: int) -> None:
        self.space, self.last = space, reserved
        self.intake, self.stream = Intake(fps, False, None), Stream(MotionTracker(), fps)
        self.tracks: dict[int, int] = {}  # by the tracker's id

    def link(self, image: np.ndarray, time: float | None, found: Segmentation) -> Runs:
        clip, things = self.intake.clip(None, image, time=time), found.things
        if clip["cut"]:
            self.stream.new_scene()
        flow = DIS()(clip["prev_img"], image) if "prev_img" in clip else None
        seen = InstanceData(labels=things.labels, scores=np.ones(len(things)))
        seen.set_metainfo({"elapsed": clip["elapsed"]})
        ids = self.stream.follow(found.instances, seen, flow).tolist()
        tracks = things.tracks.tolist()
        for row, id_ in enumerate(ids):
            if not tracks[row]:
                track = self.tracks.get(id_, 0)
                tracks[row] = track if track and track not in tracks else self.last + 1
            self.tracks[id_], self.last = tracks[row], max(self.last, tracks[row])
        # The tracker steadies a detector's classes, but has no say in a person's.
        labels = np.where(things.scores < 1, seen.labels, things.labels)
        segments = np.append(np.uint32(0), segments_of(self.space.ids[labels], tracks))
        pixels = np.where(
            found.instances > 0, segments[found.instances], self.space.ids[found.classes]
        )
        return Runs.of(pixels).map(self.space.conform)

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
