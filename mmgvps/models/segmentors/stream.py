"""All that survives from one frame of a video to the next."""

import numpy as np
from torch import Tensor

from mmgvps.errors import InputError
from mmgvps.geometry.scene_flow import SceneFlow
from mmgvps.models.trackers.base import Tracker
from mmgvps.structures.frame import Frame
from mmgvps.structures.segmentation import Segmentation


class Stream:
    def __init__(self, tracker: Tracker) -> None:
        self.tracker, self.last_id = tracker, 0
        self._new_scene()

    def _new_scene(self) -> None:
        self.state, self.scene_flow = self.tracker.new_state(), SceneFlow()
        self.summary: Tensor | None = None  # of the previous pyramid, for the neck
        self.earlier_ids = self.last_id

    def begin(self, frame: Frame) -> None:
        """A cut ends all tracks. Their ids are never used again."""
        if frame.cut:
            self._new_scene()

    def follow(self, frame: Frame, found: Segmentation) -> np.ndarray:
        """The things' ids. With depth and a camera they gain `positions` and `velocities`."""
        things, depth, camera = found.things, frame.depth, frame.camera
        if depth is not None and camera is not None:
            things.positions, things.shifts = self.scene_flow.measure(
                found.instances, len(things), depth, camera, frame.flow
            )
        else:
            self.scene_flow.skip()
        ids = np.asarray(self.tracker.update(self.state, frame, found), int)
        if ids.shape != (len(things),) or len(set(ids[ids > 0].tolist())) != len(things):
            raise InputError(
                f"{type(self.tracker).__name__} gave the ids {ids.tolist()}, but {len(things)} "
                "things need distinct ids from 1"
            )
        ids = ids + self.earlier_ids
        self.last_id = int(ids.max(initial=self.last_id))
        if "shifts" in things:
            things.velocities = self.scene_flow.velocities(ids, things.shifts, frame.elapsed)
        return ids
