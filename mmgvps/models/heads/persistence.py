"""Lets what the frames before showed weigh on this one. It has no weights. Not in the paper."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from scipy.special import expit, logit
from torch import Tensor
from torchvision.ops import box_iou

from mmgvps.geometry.warping import warp_features
from mmgvps.models.heads.base import Past
from mmgvps.models.heads.candidates import select_things, to_host
from mmgvps.models.heads.settings import Settings
from mmgvps.models.layers.building import MASK_STRIDE, upload
from mmgvps.structures.frame import Frame

MAPS = ("class_scores", "features")
FAINT = 0.05  # the least score of a candidate that the past may raise
BLACK = 1000.0  # added to grey levels, so that what comes from outside the frame matches none


@dataclass(frozen=True)
class Persistence:
    """Averages the maps and the things' logits over time, along the flow.

    Args:
        map_weight: Of the past in the class scores and the mask features.
        contrast: The change of grey level at which the flow to a cell is doubted.
        change: The share of cells with another class at which the whole past is doubted, as the
            frames lie further apart than their times say.
        thing_weight: Of the past in the logit of a thing whose box continues one from before.
        least_iou: Of such boxes.
        unseen: The logit that a thing is taken to have had where there was none.
        unseen_weight: Of that logit. Raising it has a weak thing wait for a second frame.
        fade: Seconds in which the weights fall by a factor of e.
        fps: The frame rate assumed for a video that states none.
    """

    map_weight: float = 0.55
    contrast: float = 25.0
    change: float = 0.1
    thing_weight: float = 0.7
    least_iou: float = 0.5
    unseen: float = -2.0
    unseen_weight: float = 0.3
    fade: float = 1.0
    fps: float = 10.0

    def __call__(
        self, proposals: dict[str, Tensor], frame: Frame, past: Past, settings: Settings
    ) -> dict[str, Tensor]:
        """The steadied `proposals`, which also replace the content of `past`."""
        maps = [proposals[key].permute(1, 2, 0) for key in MAPS]
        grid, device = maps[0].shape[:2], maps[0].device
        levels = _on_grid(cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY), grid, cv2.INTER_AREA)
        grey = upload(torch.from_numpy(levels), device)[..., None] + BLACK
        cells = torch.cat([*maps, grey], 2)
        columns = {key: value for key, value in proposals.items() if key not in MAPS}
        things = select_things(to_host(columns), settings.down_to(FAINT))
        logits = logit(things.scores.numpy().clip(1e-4, 1 - 1e-4))
        if past and frame.flow:
            kept = math.exp(-(frame.elapsed or 1 / self.fps) / self.fade)
            vectors = _on_grid(frame.flow.vectors, grid, cv2.INTER_LINEAR)
            flow = upload(torch.from_numpy(vectors / MASK_STRIDE), device).permute(2, 0, 1)[None]
            before = past["cells"].permute(2, 0, 1)[None]
            before = warp_features(before, flow, frame.flow.direction)[0].permute(1, 2, 0)
            kept *= math.exp(-((_changed(before, cells, maps[0].shape[2]) / self.change) ** 4))
            trust = (-(((before[..., -1:] - grey) / self.contrast) ** 2)).clamp(min=-30).exp()
            cells.lerp_(before, kept * self.map_weight * trust)[..., -1:] = grey
            ours, theirs = things.bboxes, past["boxes"]
            if frame.flow.direction == "backward":
                ours = _moved(ours, vectors)
            else:
                theirs = _moved(theirs, vectors)
            logits += kept * self._pull(logits, box_iou(ours, theirs).numpy(), past["logits"])
        past.update(cells=cells, boxes=things.bboxes, logits=logits)
        things.scores = torch.from_numpy(expit(logits))
        steadied = cells.permute(2, 0, 1).split([*(each.shape[2] for each in maps), 1])
        return dict(things.items()) | dict(zip(MAPS, steadied, strict=False))

    def _pull(self, logits: np.ndarray, ious: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        before = np.where(ious > self.least_iou, earlier, -np.inf).max(1, initial=self.unseen)
        weights = np.where(before > self.unseen, self.thing_weight, self.unseen_weight)
        return weights * (before - logits)


def _changed(before: Tensor, now: Tensor, classes: int) -> float:
    """The share of the cells in both frames whose class differs, from every sixteenth."""
    old, new = (cells[::4, ::4, :classes].max(2)[1] for cells in (before, now))
    known = before[::4, ::4, -1] > BLACK / 2
    return float(((old != new) & known).sum() / known.sum().clamp(min=1))


def _on_grid(pixels: np.ndarray, grid: tuple[int, ...], interpolation: int) -> np.ndarray:
    """One value per cell of the network's `grid`, which may reach past the image."""
    factor = 1 / MASK_STRIDE
    size = None if min(pixels.shape[:2]) >= MASK_STRIDE else (1, 1)
    cells = cv2.resize(pixels, size, fx=factor, fy=factor, interpolation=interpolation)
    below, right = np.subtract(grid, cells.shape[:2]).tolist()
    return cv2.copyMakeBorder(cells, 0, below, 0, right, cv2.BORDER_REPLICATE)


def _moved(boxes: Tensor, vectors: np.ndarray) -> Tensor:
    """By the median flow at nine points in each."""
    low, high = np.hsplit(boxes.numpy()[..., None] / MASK_STRIDE, 2)
    points = (low + (high - low) * (0.25, 0.5, 0.75)).astype(int)
    x, y = (points[:, axis].clip(0, vectors.shape[1 - axis] - 1) for axis in (0, 1))
    shifts = np.median(vectors[y[:, :, None], x[:, None]].reshape(-1, 9, 2), 1)
    return boxes + torch.from_numpy(np.tile(shifts, 2))
