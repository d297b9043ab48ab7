"""What is known of one moment of a video."""

from dataclasses import dataclass

import numpy as np

from mmgvps.structures.camera import Camera
from mmgvps.structures.flow import Flow


@dataclass(frozen=True, eq=False)
class Frame:
    """Its arrays have one size. A tracker gets them at the size that the network saw."""

    image: np.ndarray  # uint8 [H, W, 3], BGR
    right: np.ndarray | None = None
    depth: np.ndarray | None = None  # float32 [H, W] in metres, 0 where unknown
    flow: Flow | None = None  # between the frame before and this one
    camera: Camera | None = None
    name: str = ""
    time: float | None = None  # seconds
    elapsed: float | None = None  # since the frame before
    cut: bool = False  # it starts another scene
    steady: bool = False  # its time is counted from a frame rate, and was not recorded
    index: int | None = None  # in the whole video, of which some frames may be left out
