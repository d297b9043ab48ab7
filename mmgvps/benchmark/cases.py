"""The measurements. Each gives `Clock.report`, in which the stage `step` is a whole frame."""

import tempfile
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dataset import pseudo_collate
from mmengine.registry import DefaultScope

from mmgvps.apis.inferencer import VPSInferencer
from mmgvps.apis.loading import load_model
from mmgvps.apis.outputs import Outputs
from mmgvps.apis.plan import DEFAULT
from mmgvps.apis.recording import Frames
from mmgvps.benchmark import literal, scenes
from mmgvps.benchmark.clock import WARM_UP, Clock, Report, size_of
from mmgvps.benchmark.peers import Peer
from mmgvps.checkpoints.configs import load_config
from mmgvps.datasets.loading import as_frame
from mmgvps.datasets.packing import PackClip
from mmgvps.datasets.synthetic.render import street_camera
from mmgvps.deploy.int8 import Int8Conv
from mmgvps.deploy.tuning import Precision, blank_input, choose_dtype, tune
from mmgvps.io.classes import load_classes
from mmgvps.io.results import StepWriter
from mmgvps.io.video import Footage
from mmgvps.io.video_writer import VideoWriter
from mmgvps.models.heads import decoding
from mmgvps.models.heads.settings import Settings
from mmgvps.models.segmentors.stream import Stream
from mmgvps.models.trackers.kernel_flow import KernelFlowTracker
from mmgvps.registry import MODELS
from mmgvps.structures.panoptic import Runs, classes_of, segments_of

Clips = list[dict[str, Any]]
STAGES = {"EstimateDepth": "stereo", "EstimateFlow": "flow"}


@dataclass
class Bench:
    device: torch.device
    precision: Precision
    compile: bool
    repeats: int
    scale: float  # of the synthetic frames
    video: Path | None
    frames: int  # of the long run
    folder: Path  # for files

    def size(self, height: int, width: int) -> scenes.Size:
        if self.scale == 1:
            return height, width
        return max(round(height * self.scale / 32), 2) * 32, max(
            round(width * self.scale / 32), 2
        ) * 32

    @property
    def dtype(self) -> torch.dtype:
        return choose_dtype(self.precision, self.device)

    def peer(self, name: str, images: list[np.ndarray], objects: int) -> Report:
        clock, peer = Clock(self.device), Peer(name, objects, self.device, self.dtype)
        size = peer.size(images[0])  # this also warms it up
        for image in scenes.cycle(images, self.repeats):
            clock.timed("step", peer)(image)
        return clock.report(0) | size | {"objects": objects}

    def street(
        self, frames: list[dict[str, Any]], name: str = "street", objects: int = 0
    ) -> Report:
        """`VPSInferencer.step` on each of `frames`, its arguments, and `predict`'s other work.

        Args:
            objects: If set, so many take the place of those that the network finds.
        """
        clock, (height, width) = Clock(self.device), frames[0]["left"].shape[:2]
        camera = street_camera((height, width)) if "right" in frames[0] else None
        vps = VPSInferencer(
            name,
            device=str(self.device),
            calib=camera,
            precision=self.precision,
            compile=self.compile,
        )
        steps = vps.pipeline.transforms
        for i, step in enumerate(steps):
            if stage := STAGES.get(type(step).__name__):
                steps[i] = clock.timed(stage, step)
        network = vps.model.runtime

        def runtime(image: torch.Tensor) -> Any:
            self.padded = image.shape[2:]
            found, size = network(image), (self.padded[0] - 32, self.padded[1] - 32)
            return scenes.planted_ellipses(found, objects, size) if objects else found

        vps.model.runtime = runtime
        _time_stages(clock, vps.model, vps._state.stream)
        results = [clock.timed("step", vps.step)(**frame) for frame in frames]
        with tempfile.TemporaryDirectory() as place:
            folder, writer = Path(place), StepWriter(Path(place), vps.label_space)
            with Outputs(folder, Frames(()), DEFAULT, [writer]) as outputs:
                for index, result in enumerate(results):
                    clock.timed("writing", outputs.write)(replace(result, name=str(index)))
            with closing(VideoWriter(folder / "in.mp4", 10)) as movie:
                for frame in frames:
                    movie.write(frame["left"])
            decoded = (each.image() for each in Footage(folder / "in.mp4") if each.image)
            for _ in frames:
                clock.timed("decode", next)(decoded)
        report = clock.report() | {"objects": round(np.mean([len(r.tracks) for r in results]))}
        report["int8"] = any(isinstance(module, Int8Conv) for module in vps.model.modules())
        plain = load_model(name)[0].eval()
        return report | size_of(plain, lambda: plain.network(blank_input(plain, *self.padded)))

    def _paper_model(self) -> Any:
        config = load_config("gvps_r50_cityscapes-vps.py").model
        config.data_preprocessor.depth_stats = (15.0, 20.0)
        with DefaultScope.overwrite_default_scope("mmgvps"):
            return MODELS.build(config).to(self.device).eval()

    @torch.inference_mode()
    def paper(self, clips: Clips, objects: int, plain: bool) -> Report:
        """The untrained V5 with depth and flow given: tuned or, if `plain`, in its literal form."""
        clock, model = Clock(self.device), self._paper_model()
        parameters = size_of(model, lambda: None)
        things = scenes.planted(clips[0], objects, self.device)
        stream = Stream(literal.WholeMaskTracker() if plain else model.tracker, model.label_space)
        if plain:
            model.head.decode = partial(literal.merge, num_things=8, settings=model.head.settings)
        else:
            tune(model, self.precision, self.compile)
        network = model.runtime or model.network
        images: list[torch.Tensor] = []

        def runtime(image: torch.Tensor, summary: Any, *flow: Any) -> dict[str, torch.Tensor]:
            if plain and images:
                summary = model.neck.summarise(model.backbone(images[0]))
            images[:] = [image]
            return network(image, summary, *flow) | things

        def step(clip: dict[str, Any]) -> Any:
            batch = model.data_preprocessor(pseudo_collate([PackClip()(clip)]))
            return model.step(batch["inputs"], batch["data_samples"][0], stream)

        model.runtime = runtime
        step(clips[0])
        size = size_of(model, lambda: step(clips[1])) | {
            "million_parameters": parameters["million_parameters"]
        }
        _time_stages(clock, model, stream)
        warm_up = WARM_UP if self.compile or self.device.type == "cuda" else 0
        for clip in scenes.cycle(clips, warm_up + self.repeats + 1)[1:]:
            found = clock.timed("step", step)(clip)[1]
        return clock.report(warm_up) | size | {"objects": len(found)}

    @torch.inference_mode()
    def crowd(self, clips: Clips, objects: int, plain: bool) -> Report:
        """Masks, merge and tracking alone."""
        height, width = shape = clips[0]["img"].shape[:2]
        features = torch.rand(height // 4, width // 4, 256, device=self.device).permute(2, 0, 1)
        proposals = scenes.planted(clips[0], objects, self.device) | {"features": features}
        merge = literal.merge if plain else decoding.segment
        clock = Clock(self.device)
        tracker = literal.WholeMaskTracker() if plain else KernelFlowTracker()
        stream = Stream(tracker, load_classes("cityscapes"))

        def step(clip: dict[str, Any]) -> np.ndarray:
            found = clock.timed("masks", merge)(proposals, shape, 8, Settings())
            return clock.timed("tracking", stream.follow)(as_frame(clip), found)

        for clip in scenes.cycle(clips, self.repeats + 1):
            ids = clock.timed("step", step)(clip)
        return clock.report(1) | {"objects": len(ids)}

    def training(self, clips: Clips, objects: int, pairs: int) -> Report:
        """Forward and backward of V5; `losses` is the targets' and losses' share."""
        clock, model = Clock(self.device), self._paper_model().train()
        labels = segments_of(clips[1]["truth"].map(classes_of).dense(), 0)
        boxes = scenes.scattered_boxes(objects, labels.shape).astype(int)
        for track, (x1, y1, x2, y2) in enumerate(boxes, 1):
            labels[y1:y2, x1:x2] = segments_of(13, track)
        clip = clips[1] | {"truth": Runs.of(labels), "label_space": model.label_space}
        clip |= {"prev_img": clips[0]["img"], "prev_depth": clips[0]["depth"]}
        batch = model.data_preprocessor(pseudo_collate([PackClip(training=True)(clip)] * pairs))
        half = torch.autocast(self.device.type, self.dtype, self.dtype != torch.float32)

        def learn(losses: Any) -> None:
            with half:
                total: Any = sum(losses().values())
            total.backward()

        for _ in range(self.repeats + 1):
            clock.timed("step", learn)(lambda: model(**batch, mode="loss"))
        with torch.no_grad(), half:
            outputs = model(batch["inputs"])
        maps = [x for level in outputs.things for x in (level.centres, level.kernels, level.boxes)]
        for each in (*maps, *(level.regions for level in outputs.stuff), outputs.features):
            each.requires_grad_()
        model.head.forward = lambda _: outputs
        for _ in range(self.repeats + 1):
            clock.timed("losses", learn)(lambda: model.head.loss((), batch["data_samples"]))
        return clock.report(1) | {"objects": objects}


def _time_stages(clock: Clock, model: Any, stream: Stream) -> None:
    model.runtime = clock.timed("network", model.runtime)
    model.head.decode = clock.timed("masks", model.head.decode)
    stream.follow = clock.timed("tracking", stream.follow)  # type: ignore[method-assign]
