"""Video panoptic segmentation from Python."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dataset import pseudo_collate

from mmgvps.apis.intake import Intake
from mmgvps.apis.loading import frame_pipeline, load_model
from mmgvps.apis.recording import Recording
from mmgvps.engine.tuning import Precision, choose_device, tune
from mmgvps.errors import InputError
from mmgvps.io.calibration import read_camera
from mmgvps.models.segmentors.online import Stream
from mmgvps.parallel import ahead
from mmgvps.structures.camera import Camera
from mmgvps.structures.flow import Flow
from mmgvps.structures.result import FrameResult, Track

Named = tuple[str, dict[str, Any]]  # a frame's name and the arguments of `step`


class VPSInferencer:
    """Segments and tracks videos.

    Args:
        model: A shipped model's name, a checkpoint, an ONNX export, or a config (then with
            `checkpoint`).
        device: By default CUDA where there is one.
        calib: A calibration file or a `Camera`. A right view and results in metres need it.
        fps: The frame rate, which velocities need. It replaces a video file's own times.
        bits: How many bits of 16-bit frames are used, where that is not all.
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
        bits: int | None = None,
        precision: Precision = "auto",
        compile: bool = False,
    ) -> None:
        if fps is not None and not 0 < fps < math.inf:
            raise InputError(f"the frame rate must be positive, got {fps}")
        self.fps, self.bits = fps, bits
        self.camera = read_camera(Path(calib)) if isinstance(calib, str | Path) else calib
        self.model, recipe = load_model(model, checkpoint)
        place = choose_device(device)
        self.pipeline = frame_pipeline(recipe, place)
        self.model.to(place).eval()
        tune(self.model, precision, compile)
        self.label_space = self.model.label_space
        self.reset()

    def reset(self, fps: float | None = None) -> None:
        """Start a new video for `step`. `fps` is its own rate, unless the constructor had one."""
        self._intake, self._stream = self._new_video(fps)

    def _new_video(self, fps: float | None) -> tuple[Intake, Stream]:
        rate = self.fps or fps
        return Intake(rate, bool(self.fps), self.bits), self.model.new_stream(rate)

    def __call__(self, video: str | Path, right: str | Path | None = None) -> Iterator[FrameResult]:
        """Run on a video file, a folder of frames or one image.

        Each iteration is a video of its own, whatever else is iterated or stepped meanwhile.
        """
        recording = Recording(Path(video), Path(right) if right else None, bits=self.bits)
        for _, result in self.run(recording, recording.left.fps):
            yield result

    def run(
        self, frames: Iterable[Named], fps: float | None = None
    ) -> Iterator[tuple[str, FrameResult]]:
        """Segment `frames` as a new video, reading the next and estimating its geometry ahead."""
        intake, stream = self._new_video(fps)
        prepared = ((name, self._prepare(intake, **arguments)) for name, arguments in frames)
        for name, inputs in ahead(prepared):
            yield name, self._segment(stream, *inputs)

    def step(
        self,
        left: np.ndarray,
        right: np.ndarray | None = None,
        depth: np.ndarray | None = None,
        flow: Flow | np.ndarray | None = None,
        time: float | None = None,
    ) -> FrameResult:
        """Segment the next frame. All arrays have its size.

        Args:
            left: BGR, BGRA or grey, of 8 or 16 bits.
            depth: In metres. It takes the place of matching `right`.
            flow: From the previous frame, in place of estimating it. A bare array is forward flow.
            time: In seconds, for frames that do not come at a steady rate.
        """
        inputs = self._prepare(
            self._intake, left=left, right=right, depth=depth, flow=flow, time=time
        )
        return self._segment(self._stream, *inputs)

    def _prepare(self, intake: Intake, **frame: Any) -> tuple[np.ndarray, dict[str, Any]]:
        clip = intake.clip(self.camera, **frame)
        return clip["img"], pseudo_collate([self.pipeline(clip)])

    @torch.inference_mode()
    def _segment(self, stream: Stream, image: np.ndarray, batch: dict[str, Any]) -> FrameResult:
        batch = self.model.data_preprocessor(batch)
        sample = self.model.step(batch["inputs"], batch["data_samples"][0], stream)
        in_metres = "positions" in sample.pred_instances
        return FrameResult(image, sample.prediction, self._tracks(sample), in_metres, sample.time)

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
