"""What a tracker is."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from mmengine.model import BaseModule
from mmengine.structures import InstanceData
from torch import Tensor

from mmgvps.structures.frame import Frame
from mmgvps.structures.segmentation import Segmentation


class Tracker(BaseModule):
    """Gives things their ids. It may have weights, but all that it knows of a video is a state."""

    @abstractmethod
    def new_state(self) -> Any:
        """For the start of a video or of a scene. It must stay bounded."""

    @abstractmethod
    def update(self, state: Any, frame: Frame, found: Segmentation) -> np.ndarray:
        """Change `state`, and give each of `found.things` a distinct id from 1.

        With depth and a camera, the things have `positions` and `shifts` in metres, NaN if unknown.
        """

    def describe(self, pyramid: Sequence[Tensor]) -> dict[str, Tensor]:
        """Runs with the network, under the rules of `Head.propose`, and gives `found.features`.

        The next frame may overwrite them.
        """
        return {}

    def loss(self, pyramid: Sequence[Tensor], samples: Sequence[Any]) -> dict[str, Tensor]:
        """In a sample's `gt_instances`, `videos` and `segments` together name each object."""
        return {}


@dataclass
class Tracks:
    """A state of one row per track: first the `seen` ones of the last frame, then hidden ones."""

    rows: InstanceData = field(default_factory=InstanceData)
    visible: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.int32))  # 1 + a row
    seen: int = 0
    next_id: int = 1

    def advance(
        self, current: InstanceData, instances: np.ndarray, waiting: np.ndarray | None = None
    ) -> np.ndarray:
        """Keep this frame's rows and the `waiting` old ones. An id of 0 becomes a new one."""
        born = np.flatnonzero(current.ids == 0)
        current.ids[born] = self.next_id + np.arange(len(born))
        self.rows = current if waiting is None else InstanceData.cat([current, self.rows[waiting]])
        self.visible, self.seen, self.next_id = instances, len(current), self.next_id + len(born)
        return current.ids.copy()
