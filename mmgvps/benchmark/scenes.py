"""What the benchmark runs on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.io.classes import load_classes
from mmgvps.models.heads.levels import ELLIPSE
from mmgvps.structures.panoptic import classes_of

Size = tuple[int, int]


def street_clips(size: Size, frames: int) -> list[dict[str, Any]]:
    """Synthetic frames with their exact depth, flow and labels, ready for `PackClip`."""
    (video,) = SyntheticStreet("demo", 1, frames, size=size, exact=True).videos()
    clips = []
    for position, frame in enumerate(video.frames):
        sources = {"img": frame.image, "depth": frame.depth, "flow": frame.flow}
        clip: dict[str, Any] = {key: source() for key, source in sources.items() if source}
        assert frame.truth
        clips.append(clip | {"truth": frame.truth(), "video": video.name, "position": position})
    return clips


def scattered_boxes(count: int, size: Size) -> np.ndarray:
    """Boxes [count, 4] that do not touch, each a quarter to all of its cell of a grid."""
    rng, rows = np.random.default_rng(0), int(np.ceil(np.sqrt(count / 2)))
    cell = np.array([size[1] / (2 * rows), size[0] / rows])
    corners = np.stack(np.divmod(np.arange(count), rows), 1) * cell
    return np.hstack([corners, corners + cell * rng.uniform(0.25, 0.9, (count, 2))])


def planted(clip: dict[str, Any], count: int, device: torch.device) -> dict[str, Tensor]:
    """Proposals for an untrained head: the true semantic map, and things that fill their boxes.

    Mask features are never negative, so kernels of positive numbers give full masks.
    """
    generator, size = torch.Generator().manual_seed(0), clip["img"].shape[:2]
    indices = load_classes("cityscapes").indices[clip["truth"].map(classes_of).dense()[::4, ::4]]
    proposals = {
        "class_scores": F.one_hot(torch.from_numpy(indices), 19).float().permute(2, 0, 1),
        "scores": torch.linspace(0.9, 0.6, count),
        "labels": torch.arange(count) % 8,
        "bboxes": torch.from_numpy(scattered_boxes(count, size)).float(),
        "kernels": 100 * torch.rand(count, 256, generator=generator) ** 8,
    }
    return {key: value.to(device) for key, value in proposals.items()}


def planted_ellipses(proposals: dict[str, Tensor], count: int, size: Size) -> dict[str, Tensor]:
    """The things of `street`'s `proposals`, replaced by `count` cars that lie apart."""
    kernels = F.pad(torch.tensor(ELLIPSE), (len(proposals["features"]), 0)).expand(count, -1)
    things = {
        "scores": torch.full((count,), 0.9),
        "labels": torch.full((count,), 2),
        "bboxes": torch.from_numpy(scattered_boxes(count, size)).float(),
        "kernels": 4 * kernels,
        "embeddings": proposals["embeddings"][:count],
    }
    return proposals | {key: value.to(proposals["scores"].device) for key, value in things.items()}


def cycle(items: Sequence[Any], count: int) -> list[Any]:
    """The first item, then the others over and over: `count` in all."""
    return [items[0], *(items[1 + i % (len(items) - 1)] for i in range(count - 1))]
