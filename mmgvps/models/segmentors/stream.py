"""All that survives from one frame of a video to the next."""

import numpy as np
from torch import Tensor

from mmgvps.errors import InputError
from mmgvps.geometry.scene_flow import SceneFlow
from mmgvps.geometry.view import STATIC
from mmgvps.models.heads.base import Past
from mmgvps.models.trackers.base import Tracker
from mmgvps.structures.frame import Frame
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import resize_labels
from mmgvps.structures.segmentation import Segmentation


class Stream:
    SHARED = ("tracker", "space", "ignore")  # attributes that do not depend on the past
    ignore: np.ndarray | None = None  # boolean; what lies there is neither tracked nor measured

    def __init__(self, tracker: Tracker, space: LabelSpace) -> None:
        self.tracker, self.space, self.last_id = tracker, space, 0
        self._new_scene()

    def _new_scene(self) -> None:
        self.state, self.scene_flow = self.tracker.new_state(), SceneFlow()
        self.summary: Tensor | None = None  # of the previous pyramid, for the neck
        self.past: Past = {}  # for the head
        self.earlier_ids = self.last_id

    def begin(self, frame: Frame) -> None:
        """A cut ends all tracks. Their ids are never used again."""
        if frame.cut:
            self._new_scene()

    def follow(self, frame: Frame, found: Segmentation) -> np.ndarray:
        """The things' ids. With a camera, they also gain `metres`: the known fields of `Track`."""
        if self.ignore is not None:
            found.erase(
                resize_labels(self.ignore.view(np.uint8), found.classes.shape), len(self.space)
            )
        things = found.things
        if frame.camera:
            groups = self._groups(found)
            things.positions, things.shifts = self.scene_flow.measure(frame, groups, len(things))
            found.expected = self.scene_flow.expected()
        ids = np.asarray(self.tracker.update(self.state, frame, found), int)
        if ids.shape != (len(things),) or len(set(ids[ids > 0].tolist())) != len(things):
            raise InputError(
                f"{type(self.tracker).__name__} gave the ids {ids.tolist()}, but {len(things)} "
                "things need distinct ids from 1"
            )
        if frame.camera:
            things.metres = self.scene_flow.describe(ids)
        ids = ids + self.earlier_ids
        self.last_id = int(ids.max(initial=self.last_id))
        return ids

    def _groups(self, found: Segmentation) -> np.ndarray:
        """Only stuff is static. Void may be the bonnet, or a thing that was missed."""
        static = (found.classes >= self.space.num_things) & (found.classes < len(self.space))
        return found.instances.astype(np.uint16) | static * np.uint16(STATIC)
