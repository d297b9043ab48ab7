"""Video panoptic segmentation from Python."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from mmengine.dataset import pseudo_collate

from mmgvps.allocator import reuse_freed_memory
from mmgvps.apis.loading import frame_pipeline, load_model
from mmgvps.apis.recording import Recording
from mmgvps.engine.tuning import Precision, choose_device, tune
from mmgvps.errors import InputError
from mmgvps.io.calibration import read_camera
from mmgvps.io.fields import clean_depth, clean_flow
from mmgvps.io.images import check_same_size, check_size
from mmgvps.parallel import ahead
from mmgvps.structures.camera import Camera
from mmgvps.structures.flow import Flow
from mmgvps.structures.result import FrameResult, Track

Named = tuple[str, dict[str, Any]]  # a frame's name and the arguments of `step`


class VPSInferencer:
    """Segments and tracks one video at a time.

    Args:
        model: A shipped model's name, a checkpoint, an ONNX export, or a config (then with
            `checkpoint`).
        device: By default CUDA where there is one.
        calib: A calibration file or a `Camera`. A right view and results in metres need it.
        fps: The frame rate, which velocities need. A video file supplies its own.
        precision: By default bfloat16 where the device computes in it, and otherwise float32.
        compile: Use `torch.compile`, which takes a minute or more at each new frame size.
    """

    def __init__(
        self,
        model: str | Path = "street",
        checkpoint: str | Path | None = None,
        *,
        device: str | None = None,
        calib: str | Path | Camera | None = None,
        fps: float | None = None,
        precision: Precision = "auto",
        compile: bool = False,
    ) -> None:
        if fps is not None and not 0 < fps < math.inf:
            raise InputError(f"the frame rate must be positive, got {fps}")
        reuse_freed_memory()
        self.fps = fps
        self.camera = read_camera(Path(calib)) if isinstance(calib, str | Path) else calib
        self.model, recipe = load_model(model, checkpoint)
        self.pipeline = frame_pipeline(recipe)
        self.model.to(choose_device(device)).eval()
        tune(self.model, precision, compile)
        self.label_space = self.model.label_space
        self.reset()

    def reset(self, fps: float | None = None) -> None:
        """Start a new video. `fps` is its own frame rate, used unless the constructor had one."""
        self.frame_rate = self.fps or fps
        self._stream = self.model.new_stream(self.frame_rate)
        self._previous_image: np.ndarray | None = None

    def __call__(self, video: str | Path, right: str | Path | None = None) -> Iterator[FrameResult]:
        """Run on a video file, a folder of frames or one image, as a new video."""
        recording = Recording(Path(video), Path(right) if right else None)
        self.reset(recording.left.fps)
        for _, result in self.run(recording):
            yield result

    def run(self, frames: Iterable[Named]) -> Iterator[tuple[str, FrameResult]]:
        """`step` through `frames`. The next one is read, and its geometry estimated, meanwhile."""
        prepared = ((name, self._prepare(**arguments)) for name, arguments in frames)
        for name, inputs in ahead(prepared):
            yield name, self._segment(*inputs)

    def step(
        self,
        left: np.ndarray,
        right: np.ndarray | None = None,
        depth: np.ndarray | None = None,
        flow: Flow | np.ndarray | None = None,
    ) -> FrameResult:
        """Segment the next frame. All arguments have its size.

        Args:
            left: BGR, BGRA or grey, of 8 or 16 bits.
            depth: In metres. It takes the place of matching `right`.
            flow: From the previous frame, in place of estimating it. A bare array is forward flow.
        """
        return self._segment(*self._prepare(left, right, depth, flow))

    def _prepare(
        self, left: Any, right: Any = None, depth: Any = None, flow: Any = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        clip = self._clip(left, right, depth, flow)
        image = clip["img"]
        batch = pseudo_collate([self.pipeline(clip)])
        self._previous_image = image.copy()
        return image, batch

    @torch.inference_mode()
    def _segment(self, image: np.ndarray, batch: dict[str, Any]) -> FrameResult:
        batch = self.model.data_preprocessor(batch)
        sample = self.model.step(batch["inputs"], batch["data_samples"][0], self._stream)
        in_metres = "positions" in sample.pred_instances
        return FrameResult(image, sample.prediction, self._tracks(sample), in_metres)

    def _clip(self, left: Any, right: Any, depth: Any, flow: Any) -> dict[str, Any]:
        clip: dict[str, Any] = {"img": _as_bgr(left)}
        if right is not None:
            if self.camera is None:
                raise InputError("a right view needs a calibration")
            clip["right"] = _as_bgr(right)
        if depth is not None:
            if depth.ndim != 2:
                raise InputError(f"depth must be H x W, got {depth.shape}")
            clip["depth"] = clean_depth(depth)
        if self._previous_image is not None:
            check_same_size("this frame", left.shape, self._previous_image.shape)
            if flow is None:
                clip["prev_img"] = self._previous_image
            else:
                flow = flow if isinstance(flow, Flow) else Flow(flow, "forward")
                clip["flow"] = clean_flow(flow.vectors, flow.direction)
        for key, value in clip.items():
            check_same_size(key, value.shape, left.shape)
        return clip | ({"camera": self.camera} if self.camera else {})

    def _tracks(self, sample: Any) -> list[Track]:
        things = sample.pred_instances
        rows = {id_: row for row, id_ in enumerate(things.ids.tolist())}
        names = {category.id: category.name for category in self.label_space.categories}

        def vector(field: str, row: int) -> tuple[float, ...] | None:
            known = field in things and not np.isnan(things[field][row]).any()
            return tuple(things[field][row].round(3).tolist()) if known else None

        regions = zip(*(column.tolist() for column in sample.prediction.regions()), strict=True)
        return [
            Track(
                id_,
                segment & 255,
                names[segment & 255],
                round(float(things.scores[rows[id_]]), 4),
                tuple(box),
                area,
                vector("positions", rows[id_]),
                vector("velocities", rows[id_]),
            )
            for segment, area, box in regions
            if (id_ := segment >> 8)
        ]


def _as_bgr(image: np.ndarray) -> np.ndarray:
    conversions = {(): cv2.COLOR_GRAY2BGR, (1,): cv2.COLOR_GRAY2BGR, (4,): cv2.COLOR_BGRA2BGR}
    if not (
        isinstance(image, np.ndarray)
        and image.dtype in (np.uint8, np.uint16)
        and image.ndim >= 2
        and image.size
        and image.shape[2:] in (*conversions, (3,))
    ):
        found = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image)
        raise InputError(f"a frame is a BGR, BGRA or grey array of 8 or 16 bits, got {found}")
    check_size(*image.shape[:2])
    image = np.require(image >> 8 if image.dtype == np.uint16 else image, np.uint8, ["C", "W"])
    return image if image.shape[2:] == (3,) else cv2.cvtColor(image, conversions[image.shape[2:]])
