"""Video panoptic segmentation from Python."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dataset import pseudo_collate

from mmgvps.apis.loading import frame_pipeline, load_model
from mmgvps.apis.recording import Recording
from mmgvps.datasets.intake import Intake
from mmgvps.deploy.tuning import Precision, choose_device, tune
from mmgvps.errors import InputError
from mmgvps.io.calibration import read_camera
from mmgvps.models.segmentors.stream import Stream
from mmgvps.parallel import ahead
from mmgvps.structures.camera import Camera
from mmgvps.structures.flow import Flow
from mmgvps.structures.frame import Frame
from mmgvps.structures.result import FrameResult, Track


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
        return Intake(self.fps or fps, bool(self.fps), self.bits), self.model.new_stream()

    def __call__(self, video: str | Path, right: str | Path | None = None) -> Iterator[FrameResult]:
        """Run on a video file, a folder of frames or one image.

        Each iteration is a video of its own, whatever else is iterated or stepped meanwhile.
        """
        yield from self.run(Recording(Path(video), Path(right) if right else None, bits=self.bits))

    def run(self, frames: Iterable[Frame]) -> Iterator[FrameResult]:
        """Segment `frames` as a new video, reading the next and estimating its geometry ahead."""
        intake, stream = self._new_video(None)
        for inputs in ahead(self._prepare(intake, frame) for frame in frames):
            yield self._segment(stream, *inputs)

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
        motion = Flow(flow, "forward") if isinstance(flow, np.ndarray) else flow
        frame = Frame(left, right, depth, motion, time=time)
        return self._segment(self._stream, *self._prepare(self._intake, frame))

    def _prepare(self, intake: Intake, frame: Frame) -> tuple[Frame, dict[str, Any]]:
        clip = intake.clip(replace(frame, camera=frame.camera or self.camera))
        checked = replace(frame, image=clip["img"], time=clip["time"])
        return checked, pseudo_collate([self.pipeline(clip)])

    @torch.inference_mode()
    def _segment(self, stream: Stream, frame: Frame, batch: dict[str, Any]) -> FrameResult:
        batch = self.model.data_preprocessor(batch)
        segments, things = self.model.step(batch["inputs"], batch["data_samples"][0], stream)
        rows = {id_: row for row, id_ in enumerate(things.ids.tolist())}

        def vector(field: str, id_: int) -> tuple[float, ...] | None:
            known = field in things and not np.isnan(things[field][rows[id_]]).any()
            return tuple(things[field][rows[id_]].round(3).tolist()) if known else None

        tracks = [
            Track(
                id_,
                class_id,
                self.label_space.name_of(segment),
                round(float(things.scores[rows[id_]]), 4),
                tuple(box),
                area,
                vector("positions", id_),
                vector("velocities", id_),
            )
            for segment, class_id, id_, area, box in segments.objects()
        ]
        in_metres = "positions" in things
        return FrameResult(frame.image, segments, tracks, in_metres, frame.time, frame.name)
