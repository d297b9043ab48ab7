"""Transforms that gather a frame's inputs, from files or from estimators.

They fill a dict with `img`, `right`, `camera`, `depth`, `flow` and `truth`, and with the previous
frame's `prev_img`, `prev_right` and `prev_depth`. What is not needed or does not exist is absent.
"""

from collections.abc import Mapping
from typing import Any

from mmgvps.errors import InputError
from mmgvps.io.files import blaming
from mmgvps.io.images import check_same_size
from mmgvps.registry import TASK_UTILS, TRANSFORMS
from mmgvps.structures.frame import Frame
from mmgvps.structures.video import Source, StoredFrame

Clip = dict[str, Any]


def as_frame(clip: Clip) -> Frame:
    known = clip.keys() & {"depth", "flow", "camera", "time", "elapsed", "cut"}
    return Frame(clip["img"], **{key: clip[key] for key in known})


@TRANSFORMS.register_module()
class LoadClip:
    """Read the frame and its labels.

    Args:
        depth: Also read the camera, and depth or, where the data set has none, the right view.
        flow: Also read flow or, where the data set has none, the previous image.
        previous: Also read the previous frame's inputs, which training with fusion needs.
    """

    def __init__(self, depth: bool = False, flow: bool = False, previous: bool = False) -> None:
        self.depth, self.flow, self.previous = depth, flow, previous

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
            clip[key] = source()
            if key != "camera":
                check_same_size(source.path, clip[key].shape, clip["img"].shape)
            if key == "truth":
                with blaming(source.path):
                    clip[key] = clip[key].map(clip["label_space"].conform)
        return clip


@TRANSFORMS.register_module()
class EstimateDepth:
    """Match each right view against its left one."""

    def __init__(self, estimator: Mapping[str, Any]) -> None:
        self.estimator = TASK_UTILS.build(dict(estimator))

    def __call__(self, clip: Clip) -> Clip:
        for prefix in ("", "prev_"):
            right = clip.pop(f"{prefix}right", None)
            if right is not None and f"{prefix}depth" not in clip:
                disparity = self.estimator(clip[f"{prefix}img"], right)
                clip[f"{prefix}depth"] = clip["camera"].depth(disparity)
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
