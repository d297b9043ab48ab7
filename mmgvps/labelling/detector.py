"""Boxes of things, by DETR."""

from collections.abc import Iterator

import numpy as np
import torch
from torchvision.ops import nms

from mmgvps.labelling.hub import load_network, normalised, resized
from mmgvps.structures.box import Box
from mmgvps.structures.label_space import LabelSpace

PIXELS = 720 * 1280  # of the whole image as the detector sees it
LARGE = 1_400_000  # images of more pixels also get tiles
TILE = 0.45  # of the image's width
TILE_PIXELS = 640 * 800
LEAST_SCORE = 0.3


class Detector:
    """Finds the things of `space` that have a namesake among the detector's classes."""

    def __init__(
        self, name: str, space: LabelSpace, device: torch.device, dtype: torch.dtype
    ) -> None:
        self.network = load_network("DetrForObjectDetection", name, device)
        # The last layers stay in float32, since bfloat16 would round boxes by pixels.
        self.network.model.to(dtype, memory_format=torch.channels_last)
        own = {c.name.casefold(): i for i, c in enumerate(space.categories) if c.is_thing}
        theirs = self.network.config.id2label.items()
        self.labels = {int(row): own[n.casefold()] for row, n in theirs if n.casefold() in own}

    def __call__(self, image: np.ndarray) -> list[Box]:
        """From the whole image and, if that had to be shrunk much, from tiles along the horizon."""
        boxes = self._detect(image, PIXELS) if self.labels else []
        if image.shape[0] * image.shape[1] <= LARGE:
            return boxes
        for x, y, width, height in _tiles(boxes, image.shape):
            shift = np.array([x, y, x, y])
            # What a tile cuts is left to the whole image, unless the image ends there too.
            inner = np.array([x, y, image.shape[1] - x - width, image.shape[0] - y - height]) > 0
            for box in self._detect(image[y : y + height, x : x + width], TILE_PIXELS):
                room = np.abs(box.corners - [0, 0, width, height])
                if not (inner & (room < 0.015 * width)).any():
                    boxes.append(Box(box.corners + shift, box.label, box.score))
        if not boxes:
            return []
        corners = torch.tensor(np.array([box.corners for box in boxes]))
        scores = torch.tensor([box.score for box in boxes], dtype=corners.dtype)
        return [boxes[row] for row in nms(corners, scores, 0.7).tolist()]

    def _detect(self, image: np.ndarray, pixels: int) -> list[Box]:
        like = next(self.network.model.parameters())
        states = self.network.model(normalised(resized(image, pixels, 32), like))[0][0].float()
        chances = self.network.class_labels_classifier(states).softmax(1)[:, list(self.labels)]
        centres, sides = self.network.bbox_predictor(states).sigmoid().cpu().chunk(2, 1)
        corners = torch.cat([centres - sides / 2, centres + sides / 2], 1).clamp(0, 1).double()
        labels, size = list(self.labels.values()), np.tile(image.shape[1::-1], 2)
        # A van may be half car and half truck, and is a thing for certain.
        return [
            Box(box * size, labels[chance.argmax()], float(chance.sum()))
            for box, chance in zip(corners.numpy(), chances.cpu().numpy(), strict=True)
            if chance.sum() > LEAST_SCORE and (box[2:] > box[:2]).all()
        ]


def _tiles(boxes: list[Box], shape: tuple[int, ...]) -> Iterator[tuple[int, int, int, int]]:
    """Three overlapping windows (x, y, width, height) about the row where small things are."""
    width = max(round(TILE * shape[1]), 1)
    height = min(max(round(0.7 * width), 1), shape[0])
    rows = [
        (b.corners[1] + b.corners[3]) / 2 for b in boxes if b.corners[3] - b.corners[1] < height / 3
    ]
    if rows:
        y = int(np.clip(np.median(rows) - height / 2, 0, shape[0] - height))
        for x in np.linspace(0, shape[1] - width, 3).astype(int).tolist():
            yield x, y, width, height
