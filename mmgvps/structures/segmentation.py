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
    # By id, where each known track should now be, in the metres of `things.positions`.
    expected: dict[int, np.ndarray] = field(default_factory=dict)

    def erase(self, mask: np.ndarray, void: int) -> None:
        """Make void the pixels in `mask`, and the things that lie mostly there."""
        pixels, count = np.flatnonzero(mask), len(self.things) + 1
        inside = np.bincount(self.instances.take(pixels), minlength=count)
        if inside[1:].any():
            kept = 2 * inside <= np.bincount(self.instances.ravel(), minlength=count)
            kept[0], self.things = True, self.things[kept[1:]]
            self.classes[~kept[self.instances]] = void
            self.instances = ((kept.cumsum(dtype=np.int32) - 1) * kept)[self.instances]
        self.classes.put(pixels, void)
        self.instances.put(pixels, 0)

    def segments(self, space: LabelSpace, tracks: Any, shape: tuple[int, ...]) -> Runs:
        """The panoptic map, resized to `shape`, with these `tracks` for the things."""
        table = np.append(space.ids, segments_of(space.ids[self.things.labels], tracks))
        rows = self.classes.astype(np.int32)
        np.add(self.instances, len(space), out=rows, where=self.instances > 0)
        return Runs.of(resize_labels(rows, shape)).map(table.take)
