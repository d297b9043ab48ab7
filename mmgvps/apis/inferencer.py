"""Video panoptic segmentation from Python."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from mmengine.dataset import Compose, pseudo_collate
from mmengine.registry import DefaultScope

from mmgvps.apis.recording import Recording
from mmgvps.engine import checkpoints
from mmgvps.engine.configs import load_config
from mmgvps.errors import InputError
from mmgvps.geometry.lifting import track_positions, track_shifts
from mmgvps.geometry.warping import source_pixels
from mmgvps.io.calibration import read_camera
from mmgvps.io.classes import load_classes
from mmgvps.io.fields import clean_depth, clean_flow
from mmgvps.io.files import blaming
from mmgvps.io.images import check_same_size, check_size
from mmgvps.registry import MODELS
from mmgvps.structures.camera import Camera
from mmgvps.structures.flow import Flow
from mmgvps.structures.panoptic import tracks_of
from mmgvps.structures.result import FrameResult, Track


class VPSInferencer:
    """Segments and tracks one video at a time.

    Args:
        model: A shipped model's name, a checkpoint, or a config (then with `checkpoint`).
        device: By default CUDA where there is one.
        calib: A calibration file or a `Camera`. A right view and results in metres need it.
        fps: The frame rate, which velocities need. A video file supplies its own.
    """

    def __init__(
        self,
        model: str | Path = "street",
        checkpoint: str | Path | None = None,
        *,
        device: str | None = None,
        calib: str | Path | Camera | None = None,
        fps: float | None = None,
    ) -> None:
        if fps is not None and not 0 < fps < math.inf:
            raise InputError(f"the frame rate must be positive, got {fps}")
        self.fps = fps
        self.camera = read_camera(Path(calib)) if isinstance(calib, str | Path) else calib
        self.model, self.pipeline = _load(model, checkpoint)
        device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        try:
            self.model.to(device).eval()
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"device {device}: {str(error).splitlines()[0]}") from error
        self.label_space = self.model.label_space
        self.reset()

    def reset(self, fps: float | None = None) -> None:
        """Start a new video. `fps` is its own frame rate, used unless the constructor had one."""
        self.frame_rate = self.fps or fps
        self._stream = self.model.new_stream()
        self._previous_image: np.ndarray | None = None
        self._previous_depth: np.ndarray | None = None

    def __call__(self, video: str | Path, right: str | Path | None = None) -> Iterator[FrameResult]:
        """Run on a video file, a folder of frames or one image, as a new video."""
        recording = Recording(Path(video), Path(right) if right else None)
        self.reset(recording.left.fps)
        for _, arguments in recording:
            yield self.step(**arguments)

    @torch.inference_mode()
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
        clip = self._clip(left, right, depth, flow)
        image = clip["img"]
        batch = self.model.data_preprocessor(pseudo_collate([self.pipeline(clip)]))
        sample = self.model.step(batch["inputs"], batch["data_samples"][0], self._stream)
        result = FrameResult(image, sample.prediction, self._tracks(sample))
        self._previous_image, self._previous_depth = image.copy(), sample.get("depth")
        return result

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
        scores = dict(zip(things.ids.tolist(), things.scores.tolist(), strict=True))
        names = {category.id: category.name for category in self.label_space.categories}
        positions, velocities = self._in_metres(sample)
        regions = zip(*(column.tolist() for column in sample.prediction.regions()), strict=True)
        return [
            Track(
                id_,
                segment & 255,
                names[segment & 255],
                round(scores[id_], 4),
                tuple(box),
                area,
                *(
                    tuple(vectors[id_].round(3).tolist()) if id_ in vectors else None
                    for vectors in (positions, velocities)
                ),
            )
            for segment, area, box in regions
            if (id_ := segment >> 8)
        ]

    def _in_metres(self, sample: Any) -> tuple[dict[int, np.ndarray], dict[int, np.ndarray]]:
        """Position and velocity by track id, as far as the inputs allow."""
        if "depth" not in sample or "camera" not in sample:
            return {}, {}
        ids = sample.prediction.map(tracks_of).dense()
        ids = cv2.resize(ids, sample.img_shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        positions = track_positions(ids, sample.depth, sample.camera)
        if not self.frame_rate or self._previous_depth is None or "flow" not in sample:
            return positions, {}
        sources = source_pixels(sample.flow)
        shifts = track_shifts(ids, sample.depth, self._previous_depth, sources, sample.camera)
        return positions, {id_: shift * self.frame_rate for id_, shift in shifts.items()}


def _load(model: str | Path, weights: str | Path | None) -> tuple[Any, Compose]:
    """The model with its weights, and its test pipeline without the step that reads files."""
    is_config = Path(model).suffix == ".py"
    if is_config != (weights is not None):
        raise InputError(
            f"{model}: give a config together with a checkpoint, or a checkpoint alone"
        )
    weights = weights or model
    checkpoint, stored = checkpoints.read_checkpoint(weights)
    recipe = stored
    if is_config:
        config = load_config(model)
        recipe = checkpoints.make_recipe(config, load_classes(config.model.classes))
    with blaming(weights), DefaultScope.overwrite_default_scope("mmgvps"):
        if recipe is None or not recipe["pipeline"]:
            raise InputError("does not describe its model and test pipeline; give its config too")
        if not is_config:
            checkpoints.check_types(recipe)
        network = MODELS.build(recipe["model"])
        checkpoints.check_classes(stored, network.label_space)
        checkpoints.load_weights(network, checkpoint["state_dict"])
        return network, Compose(
            [t for t in recipe["pipeline"] if not t["type"].endswith("LoadClip")]
        )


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
