"""What a head finds in a frame, and a tracker gets."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import Runs, resize_labels, segments_of


@dataclass
class Segmentation:
    """On the host, except for `features`."""

    classes: np.ndarray  # uint8 [H, W], class indices; the number of classes is void
    instances: np.ndarray  # int32 [H, W], 0 or 1 + a row of `things`
    things: Any  # `InstanceData` of arrays: `labels` and `scores`, maybe `kernels` and `embeddings`
    features: dict[str, Any] = field(default_factory=dict)  # from the tracker's `describe`

    def segments(self, space: LabelSpace, tracks: Any, shape: tuple[int, ...]) -> Runs:
        """The panoptic map, resized to `shape`, with these `tracks` for the things."""
        table = np.append(space.ids, segments_of(space.ids[self.things.labels], tracks))
        rows = self.classes.astype(np.int32)
        np.add(self.instances, len(space), out=rows, where=self.instances > 0)
        return Runs.of(resize_labels(rows, shape)).map(table.take)
