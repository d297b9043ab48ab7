"""Video panoptic segmentation from Python."""

import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dataset import pseudo_collate

from mmgvps.apis.loading import frame_pipeline, load_model
from mmgvps.apis.offline import run_offline
from mmgvps.apis.plan import DEFAULT, Plan
from mmgvps.apis.recording import Frames, Recording
from mmgvps.apis.results import Result
from mmgvps.apis.snapshots import VideoState
from mmgvps.apis.writing import write_videos
from mmgvps.datasets.intake import Intake
from mmgvps.deploy.tuning import Precision, choose_device, tune
from mmgvps.errors import GeometryError, InputError
from mmgvps.io.calibration import read_camera
from mmgvps.io.images import read_mask
from mmgvps.parallel import ahead
from mmgvps.structures.camera import Camera
from mmgvps.structures.choice import Sieve, Stretch
from mmgvps.structures.flow import Flow
from mmgvps.structures.frame import Frame
from mmgvps.structures.result import Track

Video = str | Path | Iterable[Any]


class VPSInferencer:
    """Segments and tracks videos.

    Args:
        model: A shipped model's name, a checkpoint, an ONNX export, or a config (then with
            `checkpoint`).
        device: By default CUDA where there is one.
        calib: A calibration file, two of them, or a `Camera`. Results in metres need it.
        fps: The frame rate, which velocities need. It replaces a video file's own times.
        bits: How many bits of 16-bit frames are used, where that is not all.
        precision: By default int8 for a calibrated model on an x86 CPU, and otherwise bfloat16
            where the device computes in it, or else float32.
        compile: Use `torch.compile`, which takes a minute or more at each new frame size.
        min_score: Of a thing, in place of the model's own.
        only: Names of classes. All others become void.
        ignore: An image file or an array, whose white or true pixels become void.
    """

    def __init__(
        self,
        model: str | Path = "street",
        checkpoint: str | Path | None = None,
        *,
        device: str | None = None,
        calib: str | Path | Sequence[str | Path] | Camera | None = None,
        fps: float | None = None,
        bits: int | None = None,
        precision: Precision = "auto",
        compile: bool = False,
        min_score: float | None = None,
        only: Collection[str] | None = None,
        ignore: str | Path | np.ndarray | None = None,
    ) -> None:
        self.fps, self.bits = Frames((), fps=fps).rate, bits
        files = [calib] if isinstance(calib, str | Path) else calib
        self.camera = read_camera(*map(Path, files)) if isinstance(files, Sequence) else files
        self.model, recipe = load_model(model, checkpoint)
        self.label_space = self.model.label_space
        mask = None if ignore is None else read_mask(ignore)
        self.sieve = Sieve(self.label_space, min_score, only, mask)
        self.settings = {  # on which results depend
            "model": [Path(model), checkpoint and Path(checkpoint)],
            "precision": precision,
            "calibration": self.camera,
            "min-score": min_score,
            "only": self.sieve.unwanted,
            "ignore": None if mask is None else zlib.crc32(mask.data),
        }
        if min_score is not None and hasattr(self.model, "head"):
            self.model.head.find_down_to(min_score)
        place = choose_device(device)
        self.pipeline = frame_pipeline(recipe, place)
        self.model.to(place).eval()
        tune(self.model, precision, compile, recipe.get("ranges"))
        self.reset()

    def reset(self, fps: float | None = None) -> None:
        """Start a new video for `step`. `fps` is its own rate, unless the constructor had one."""
        self._state = self.new_state(fps)

    def new_state(self, fps: float | None = None) -> VideoState:
        stream = self.model.new_stream()
        stream.ignore = self.sieve.ignore
        return VideoState(Intake(self.fps or fps, bool(self.fps), self.bits), stream)

    def __call__(
        self, video: Video, right: str | Path | None = None, *, offline: bool = False, **choice: Any
    ) -> Iterator[Result]:
        """Run on what `predict` takes, or on any iterable of frames or of (left, right) pairs.

        Each iteration is a video of its own, whatever else is iterated or stepped meanwhile.

        Args:
            offline: Of files: see the whole video first, then join tracks and drop flickers.
            choice: `start`, `end` and `every`, and for files `timestamps`, `side_by_side` and
                `keep_frames`, as `predict` has them.
        """
        frames = self._open(video, right, **choice)
        yield from run_offline(self, frames) if offline else self.run(frames)

    def save(
        self,
        video: Video,
        out: str | Path,
        right: str | Path | None = None,
        *,
        save: Sequence[str] = DEFAULT,
        format: str = "step",
        overwrite: bool = False,
        resume: bool = False,
        offline: bool = False,
        **choice: Any,
    ) -> None:
        """Write into the folder `out` what `predict` would."""
        frames = self._open(video, right, **choice)
        inputs = [
            Path(x) for x in (video, right, choice.get("timestamps")) if isinstance(x, str | Path)
        ]
        plan = Plan(Path(out), save, format, overwrite, resume, inputs, offline)
        write_videos(self, [frames], plan)

    def _open(
        self,
        video: Video,
        right: str | Path | None,
        start: float = 0.0,
        end: float | None = None,
        every: int = 1,
        **options: Any,
    ) -> Frames:
        stretch = Stretch(start, end, every)
        if isinstance(video, str | Path):
            return Recording(
                video, right, None, self.camera, self.bits, stretch, self.fps, **options
            )
        if right or options:
            raise InputError("an iterable takes only start, end and every; a pair is (left, right)")
        if isinstance(video, np.ndarray) and video.shape[2:] in ((), (1,), (3,), (4,)):
            video = [video]  # one image
        return Frames(video, stretch, self.fps, in_metres=bool(self.camera))

    def run(self, frames: Iterable[Frame], state: VideoState | None = None) -> Iterator[Result]:
        """Segment `frames`, reading the next and doing all that it can of it ahead.

        Args:
            state: Of a video that they continue. It is kept up to date with the results.
        """
        state = state or self.new_state()
        intake = copy(state.intake)
        try:
            for state.intake, *inputs in ahead(self._prepare(intake, frame) for frame in frames):
                yield self._segment(state, *inputs)
        except GeometryError as error:
            name = f"{frames}: " if isinstance(frames, Frames) else ""
            raise InputError(f"{name}{error}") from None

    def step(
        self,
        left: np.ndarray,
        right: np.ndarray | None = None,
        depth: np.ndarray | None = None,
        flow: Flow | np.ndarray | None = None,
        time: float | None = None,
    ) -> Result:
        """Segment the next frame. All arrays have its size.

        Args:
            left: BGR, BGRA or grey, of 8 or 16 bits.
            depth: In metres. It takes the place of matching `right`.
            flow: From the previous frame, in place of estimating it. A bare array is forward flow.
            time: In seconds, for frames that do not come at a steady rate.
        """
        motion = Flow(flow, "forward") if isinstance(flow, np.ndarray) else flow
        _, *inputs = self._prepare(self._state.intake, Frame(left, right, depth, motion, time=time))
        return self._segment(self._state, *inputs)

    @torch.inference_mode()
    def _prepare(self, intake: Intake, frame: Frame) -> tuple[Any, ...]:
        """The intake as the frame leaves it, the frame as it was checked, and the model's input."""
        clip = intake.clip(replace(frame, camera=frame.camera or self.camera))
        checked = replace(frame, image=clip["img"], time=clip["time"], index=clip["index"])
        batch = self.model.data_preprocessor(pseudo_collate([self.pipeline(clip)]))
        self.model.look_ahead(batch["inputs"], *batch["data_samples"])
        return copy(intake), checked, batch

    @torch.inference_mode()
    def _segment(self, state: VideoState, frame: Frame, batch: dict[str, Any]) -> Result:
        (sample,), space = batch["data_samples"], self.label_space
        segments, things = self.model.step(batch["inputs"], sample, state.stream)
        ids = things.ids.tolist()
        scores = {
            id_: round(score, 4) for id_, score in zip(ids, things.scores.tolist(), strict=True)
        }
        metres = dict(zip(ids, things.get("metres", ()), strict=False))
        segments = self.sieve(segments, scores)
        tracks = [
            Track(
                id_,
                kind,
                space.name_of(segment),
                scores[id_],
                tuple(box),
                area,
                **metres.get(id_, {}),
            )
            for segment, kind, id_, area, box in segments.objects()
        ]
        assert frame.index is not None
        state.frames, state.index, seen = state.frames + 1, frame.index, sample.frame
        in_metres = bool(seen.camera) and seen.depth is not None
        seen = None if seen.depth is None else replace(seen, right=None, flow=None)
        facts = (in_metres, frame.time, frame.name, frame.index, state.stream.scene_flow.pose, seen)
        return Result(frame.image, segments, tracks, space, *facts)
