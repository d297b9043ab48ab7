"""Transforms that gather a frame's inputs, from files or from estimators.

They fill a dict with `img`, `right`, `camera`, `depth`, `flow` and `truth`, and with the previous
frame's `prev_img`, `prev_right` and `prev_depth`. What is not needed or does not exist is absent.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from mmgvps.errors import InputError
from mmgvps.geometry.stereo import stereo_depth
from mmgvps.io.files import blaming
from mmgvps.io.images import check_same_size
from mmgvps.registry import TASK_UTILS, TRANSFORMS
from mmgvps.structures.frame import Frame
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import BLANK, VOID, Runs, classes_of
from mmgvps.structures.video import Source, StoredFrame

Clip = dict[str, Any]


def as_frame(clip: Clip) -> Frame:
    known = clip.keys() & {field.name for field in fields(Frame)}
    return Frame(clip["img"], **{key: clip[key] for key in known})


@TRANSFORMS.register_module()
class LoadClip:
    """Read the frame and its labels.

    Args:
        depth: Also read the camera, and depth or, where the data set has none, the right view.
        flow: Also read flow or, where the data set has none, the previous image.
        previous: Also read the previous frame's inputs, which training with fusion needs.
        blank: For training, class ids in the labels that the model lacks and should learn as void,
            such as the bonnet's. Only `AlignedKernelHead` can; other heads ignore them.
        keep_labels: Decode each label file once. Each loader process keeps about 0.1 MB a frame.
    """

    def __init__(
        self,
        depth: bool = False,
        flow: bool = False,
        previous: bool = False,
        blank: Sequence[int] = (),
        keep_labels: bool = False,
    ) -> None:
        self.kept: dict[Path | str, Runs] | None = {} if keep_labels else None
        self.depth, self.flow, self.previous, self.blank = depth, flow, previous, blank

    def sources(self, previous: StoredFrame | None, frame: StoredFrame) -> dict[str, Source]:
        sources = {**self._view(frame, ""), "truth": frame.truth}
        if previous and self.previous:
            sources |= self._view(previous, "prev_")
        if previous and self.flow:
            sources |= {"flow": frame.flow} if frame.flow else {"prev_img": previous.image}
        return {key: source for key, source in sources.items() if source}

    def _view(self, frame: StoredFrame, prefix: str) -> dict[str, Source | None]:
        if frame.image is None:
            raise InputError(f"frame {frame.name}: this layout has labels but no images")
        sources: dict[str, Source | None] = {f"{prefix}img": frame.image}
        if self.depth and frame.depth:
            sources[f"{prefix}depth"] = frame.depth
            if frame.camera and all(path.is_file() for path in frame.camera.files):
                sources["camera"] = frame.camera
        elif self.depth:
            if not (frame.right and frame.camera):
                raise InputError(f"frame {frame.name}: has neither depth nor a right view")
            sources |= {f"{prefix}right": frame.right, "camera": frame.camera}
        return sources

    def __call__(self, clip: Clip) -> Clip:
        for key, source in self.sources(clip["previous"], clip["frame"]).items():
            clip[key] = self._labels(source, clip["label_space"]) if key == "truth" else source()
            if key == "camera":
                clip[key] = clip[key].fitted(clip["img"].shape)
            else:
                check_same_size(source.path, clip[key].shape, clip["img"].shape)
        return clip

    def _labels(self, source: Source, space: LabelSpace) -> Runs:
        kept = {} if self.kept is None else self.kept
        if source.path not in kept:
            runs = source()
            blank = np.isin(classes_of(runs.values), self.blank)
            with blaming(source.path):
                known = space.conform(np.where(blank, VOID, runs.values))
            kept[source.path] = runs.map(lambda _: np.where(blank, np.uint32(BLANK), known))
        return kept[source.path]


@TRANSFORMS.register_module()
class EstimateDepth:
    """Match each right view against its left one."""

    def __init__(self, estimator: Mapping[str, Any]) -> None:
        self.estimator = TASK_UTILS.build(dict(estimator))

    def __call__(self, clip: Clip) -> Clip:
        for prefix in ("", "prev_"):
            if f"{prefix}right" in clip and f"{prefix}depth" not in clip:
                views = clip[f"{prefix}img"], clip[f"{prefix}right"]
                clip[f"{prefix}depth"] = stereo_depth(self.estimator, clip["camera"], *views)
        clip.pop("prev_right", None)
        return clip


@TRANSFORMS.register_module()
class EstimateFlow:
    """Compute flow from the previous image, unless it was given."""

    def __init__(self, estimator: Mapping[str, Any]) -> None:
        self.estimator = TASK_UTILS.build(dict(estimator))

    def __call__(self, clip: Clip) -> Clip:
        if "flow" not in clip and "prev_img" in clip:
            clip["flow"] = self.estimator(clip["prev_img"], clip["img"])
        return clip
