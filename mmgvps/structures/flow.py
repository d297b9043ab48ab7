"""Optical flow, with its direction."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from mmgvps.errors import InputError

Direction = Literal["forward", "backward"]


@dataclass(frozen=True, eq=False)
class Flow:
    """Motion between the previous frame and the current one: float32 [H, W, 2], (dx, dy) pixels.

    Forward flow lies on the previous frame's grid and points into the current frame. Backward flow
    lies on the current grid and points into the previous frame. Neither is the other negated.
    """

    vectors: np.ndarray
    direction: Direction

    def __post_init__(self) -> None:
        if self.direction not in ("forward", "backward"):
            raise InputError(f"flow is 'forward' or 'backward', not {self.direction!r}")
        if self.vectors.ndim != 3 or self.vectors.shape[2] != 2:
            raise InputError(f"flow must be H x W x 2, got {self.vectors.shape}")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.vectors.shape
