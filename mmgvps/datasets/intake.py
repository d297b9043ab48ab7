"""From the arrays that a user holds to the pipeline's clips, one video at a time."""

import math
from copy import copy
from typing import Any

import cv2
import numpy as np

from mmgvps.errors import InputError
from mmgvps.geometry.cuts import CutDetector
from mmgvps.geometry.rig_check import settle
from mmgvps.io.fields import clean_depth, clean_flow
from mmgvps.io.files import blaming
from mmgvps.io.images import BitDepth, check_same_size, check_size
from mmgvps.structures.camera import Camera
from mmgvps.structures.frame import Frame


class Intake:
    """Checks each frame and relates it to the one before.

    Args:
        fps: Gives the times of frames that bring none.
        fixed: The frames' own times are ignored.
    """

    def __init__(self, fps: float | None, fixed: bool, bits: int | None) -> None:
        self.fps, self.fixed = fps, fixed
        self.bits, self.is_cut = BitDepth(bits), CutDetector()
        self.index = -1  # of the last frame
        self.began: float | None = None  # the time of the first
        self.cameras: dict[Camera, Camera] = {}  # as stated, and as the views have confirmed it
        self.image: np.ndarray | None = None
        self.time: float | None = None

    def clip(self, frame: Frame) -> dict[str, Any]:
        """With `time`, `elapsed` and `cut` beside the pipeline's usual keys."""
        left, right, depth, flow = frame.image, frame.right, frame.depth, frame.flow
        camera, time = frame.camera, frame.time
        clip: dict[str, Any] = {"img": self.as_bgr(left)}
        if right is not None:
            if not (camera and camera.baseline):
                raise InputError("a right view needs a calibration with a baseline")
            clip["right"] = self.as_bgr(right)
        if depth is not None:
            if depth.ndim != 2:
                raise InputError(f"depth must be H x W, got {depth.shape}")
            clip["depth"] = clean_depth(depth)
        if self.image is not None:
            check_same_size("this frame", left.shape, self.image.shape)
            if flow is None:
                clip["prev_img"] = self.image
            else:
                clip["flow"] = clean_flow(flow.vectors, flow.direction)
        for key, value in clip.items():
            check_same_size(key, value.shape, left.shape)

        if camera:
            clip["camera"] = self._fit(camera, clip) if clip.keys() & {"right", "depth"} else camera
        index, steady = self.index + 1 if frame.index is None else frame.index, frame.steady
        if self.fps and (self.fixed or time is None):
            time, steady = index / self.fps, True
        elapsed = None if time is None or self.time is None else time - self.time
        if elapsed is not None and not 0 < elapsed < math.inf:
            raise InputError(f"the time must rise, but went from {self.time} to {time}")
        if cut := self.is_cut(clip["img"], elapsed):
            clip = {key: value for key, value in clip.items() if key not in ("prev_img", "flow")}
        self.began = time if self.image is None else self.began
        self.image, self.time, self.index = clip["img"].copy(), time, index
        return clip | {
            "time": time,
            "elapsed": elapsed,
            "cut": cut,
            "steady": steady,
            "index": index,
        }

    def __copy__(self) -> "Intake":
        twin = Intake(self.fps, self.fixed, None)
        vars(twin).update(vars(self), bits=copy(self.bits), is_cut=copy(self.is_cut))
        return twin

    def _fit(self, stated: Camera, clip: dict[str, Any]) -> Camera:
        if stated in self.cameras:
            return self.cameras[stated]
        camera = stated.fitted(clip["img"].shape)
        if "right" in clip and (settled := settle(camera, clip["img"], clip["right"])):
            self.cameras, camera = {stated: settled}, settled
        return camera

    def as_bgr(self, image: Any) -> np.ndarray:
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
        image = np.require(image, requirements=["C", "W"])
        if image.shape[2:] != (3,):
            image = cv2.cvtColor(image, conversions[image.shape[2:]])
        with blaming("this frame"):
            return self.bits(image)
