"""From the head's outputs to one label map.

Peaks, kernels and mask logits are computed on the network's device. The masks then move to the host
in one piece, each no larger than its box, and are enlarged and merged there.
"""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from mmengine.structures import InstanceData
from torch import Tensor
from torchvision.ops import nms

from mmgvps.models.heads.targets import MASK_STRIDE

Window = tuple[slice, slice]


@dataclass(frozen=True)
class Settings:
    """Thresholds of the decoding. The defaults are Panoptic FCN's for Cityscapes."""

    centre_thr: float = 0.01  # weaker peaks are not candidates
    max_things: int = 200  # per frame; a level supplies up to half of them
    nms_iou: float = 0.5  # raising it keeps more overlapping boxes
    nms_per_class: bool = True
    fusion_thr: float = 0.97  # without boxes, kernels of at least this cosine are one thing
    box_margin: float = 0.0  # widens each box on all sides by this share of its side
    mask_thr: float = 0.5
    # If set, a pixel goes to the thing most likely there, not to the best-scored one, and where
    # the semantic map shows a thing this probability is enough. It closes void rims round masks.
    claim_thr: float | None = None
    score_thr: float = 0.2  # on the centre score times the mask's mean probability
    max_overlap: float = 0.5  # a mask is dropped if better ones hide more than this share of it
    stuff_thr: float = 0.1  # mean probability that a class needs in its region
    stuff_area: int = 2048  # smaller stuff segments become void; in pixels


@dataclass
class Segmentation:
    """One frame before tracking, on the host."""

    classes: np.ndarray  # uint8 [H, W], class indices; the number of classes is void
    instances: np.ndarray  # int32 [H, W], 0 or 1 + a row of `things`
    things: InstanceData  # arrays `labels` [N], `scores` [N] and `kernels` [N, C]


def find_peaks(logits: Tensor, window: int, count: int) -> InstanceData:
    """The best local maxima of smoothed heatmaps [T, h, w]: `scores`, `labels` and flat `cells`."""
    heat = logits.sigmoid()
    if len(heat):
        heat = (heat + F.avg_pool2d(F.pad(heat, [window // 2] * 4), window, 1)) / 2
        heat = heat * (heat == F.max_pool2d(heat, 3, 1, 1))
    cells = heat.shape[1] * heat.shape[2]
    scores, indices = heat.flatten().topk(min(count, cells, heat.numel()))
    return InstanceData(scores=scores, labels=indices // cells, cells=indices % cells)


def won_regions(logits: Tensor, threshold: float) -> Tensor:
    """Boolean [B, S, h, w]: the cells each class wins, if their mean probability is enough."""
    best, winner = logits.detach().max(1, keepdim=True)
    won = winner == torch.arange(logits.shape[1], device=logits.device).view(-1, 1, 1)
    confident = (best.sigmoid() * won).sum((2, 3), True) > threshold * won.sum((2, 3), True)
    return won & confident


def fuse_kernels(things: InstanceData, threshold: float) -> InstanceData:
    """Average each candidate, sorted best first, into the first alike one of its class."""
    unit = F.normalize(things.kernels, dim=1)
    alike = (unit @ unit.T >= threshold) & (things.labels[:, None] == things.labels)
    alike.fill_diagonal_(True)
    owns = alike & (alike.cumsum(0) == 1)
    kept = owns.diagonal()
    fused = things[kept]
    fused.kernels = owns[kept].float() @ things.kernels / owns[kept].sum(1, keepdim=True)
    return fused


def select_things(candidates: InstanceData, settings: Settings) -> InstanceData:
    """Remove weak and duplicate candidates; the rest come best first."""
    things = candidates[candidates.scores.argsort(descending=True, stable=True)]
    things = things[things.scores > settings.centre_thr]
    if "bboxes" not in things:
        things = fuse_kernels(things, settings.fusion_thr)
    # Rescoring by the mask can only lower a score, so these can go before their masks are made.
    things = things[things.scores >= settings.score_thr]
    if "bboxes" in things:
        # Boxes of different classes are moved too far apart to overlap.
        apart = (
            things.bboxes.double() + 1e7 * settings.nms_per_class * things.labels[:, None].double()
        )
        things = things[nms(apart, things.scores.double(), settings.nms_iou)]
    return things[: settings.max_things]


def mask_windows(things: InstanceData, height: int, width: int, margin: float) -> np.ndarray:
    """Each thing's box in mask cells [N, 4], rounded outward; without boxes, the whole map."""
    if "bboxes" not in things:
        return np.tile([0, 0, width, height], (len(things), 1))
    low, high = np.hsplit(things.bboxes / MASK_STRIDE, 2)
    extra = margin * (high - low)
    corners = np.hstack([np.floor(low - extra), np.ceil(high + extra)])
    return corners.clip(0, [width, height] * 2).astype(int)


def window_masks(kernels: Tensor, features: Tensor, windows: np.ndarray) -> list[np.ndarray]:
    """The probabilities of each kernel [N, C] on `features` [C, h, w], inside its window."""
    if not len(kernels):
        return []
    cells = features.permute(1, 2, 0)
    logits = [
        cells[y1:y2, x1:x2] @ kernel
        for kernel, (x1, y1, x2, y2) in zip(kernels, windows.tolist(), strict=True)
    ]
    flat = torch.cat([patch.flatten() for patch in logits]).sigmoid_().cpu()
    pieces = flat.split([patch.numel() for patch in logits])
    return [piece.view(patch.shape).numpy() for piece, patch in zip(pieces, logits, strict=True)]


def enlarge_mask(
    patch: np.ndarray, corner: np.ndarray, shape: tuple[int, int], grid: np.ndarray, least: float
) -> tuple[Window, np.ndarray]:
    """Upsample the part of a window's probabilities that can exceed `least`.

    It equals upsampling the whole `grid` (w, h) with zeros outside the window. Returns the pixels
    that the part covers in an image of `shape`, and their probabilities.
    """
    x, y, width, height = cv2.boundingRect((patch > least).view(np.uint8))
    origin = corner - 1  # of the padded patch; one more cell on each side takes part
    x1, y1 = np.maximum(np.add(origin, (x, y)), 0)
    x2, y2 = np.minimum(np.add(origin, (x + width + 2, y + height + 2)), grid)
    part = np.pad(patch, 1)[y1 - origin[1] : y2 - origin[1], x1 - origin[0] : x2 - origin[0]]
    left, top = x1 * MASK_STRIDE, y1 * MASK_STRIDE
    pixels = cv2.resize(part, None, fx=MASK_STRIDE, fy=MASK_STRIDE)
    pixels = pixels[: max(shape[0] - top, 0), : max(shape[1] - left, 0)]
    return np.s_[top : top + pixels.shape[0], left : left + pixels.shape[1]], pixels


def paste_things(
    things: InstanceData, features: Tensor, on_thing: np.ndarray, settings: Settings
) -> tuple[np.ndarray, InstanceData]:
    """Rescore things by their masks and let them take their free pixels, best first.

    Args:
        on_thing: Boolean [H, W], where the semantic map shows a thing class.
    """
    height, width = features.shape[1:]
    kernels, things = things.kernels, things.numpy()
    windows = mask_windows(things, height, width, settings.box_margin)
    patches = window_masks(kernels, features, windows)
    sure = [patch[patch > settings.mask_thr] for patch in patches]
    things.scores = things.scores * np.array([p.sum() / (p.size + 1e-6) for p in sure], np.float32)

    instances = np.zeros(on_thing.shape, np.int32)
    least = min(settings.mask_thr, settings.claim_thr or 1)
    bids = np.zeros(on_thing.shape, np.float32)  # each pixel's owner's probability
    kept: list[int] = []
    for i in np.argsort(-things.scores, kind="stable"):
        if things.scores[i] < settings.score_thr or not sure[i].size:
            break
        window, chance = enlarge_mask(
            patches[i], windows[i, :2], on_thing.shape, np.array([width, height]), least
        )
        mask = chance > settings.mask_thr
        takes = mask & (bids[window] <= settings.mask_thr)
        if np.count_nonzero(takes) < max((1 - settings.max_overlap) * np.count_nonzero(mask), 1):
            continue
        if settings.claim_thr:
            takes = (mask | (on_thing[window] & (chance > least))) & (chance > bids[window])
        kept.append(int(i))
        instances[window][takes], bids[window][takes] = len(kept), chance[takes]
    things = things[np.array(kept, int)]
    return instances, InstanceData(
        labels=things.labels, scores=things.scores, kernels=things.kernels
    )


def best_classes(scores: Tensor, shape: tuple[int, int]) -> np.ndarray:
    """The arg-max of `scores` [S, h, w] after bilinear upsampling: uint8, cut to `shape`.

    Between four cells with one winner, that class wins everywhere. Only the other 4x4 blocks, a
    tenth or so of a street scene, are interpolated.
    """
    stride = MASK_STRIDE
    cells = F.pad(scores[None], [1] * 4, mode="replicate")[0].permute(1, 2, 0).contiguous()
    winner = cells.argmax(2).to(torch.uint8)
    first = winner[:-1, :-1]
    mixed = (first != winner[:-1, 1:]) | (first != winner[1:, :-1]) | (first != winner[1:, 1:])
    y, x = mixed.nonzero().T
    corners = torch.stack([cells[y + dy, x + dx] for dy in (0, 1) for dx in (0, 1)], 1)
    ramp = (torch.arange(stride, device=scores.device) + 0.5) / stride
    along = torch.stack([1 - ramp, ramp], 1)
    blocks = first[..., None].repeat(1, 1, stride**2)
    blocks[y, x] = (torch.kron(along, along) @ corners).argmax(2).to(torch.uint8)
    pixels = blocks.unflatten(2, (stride, stride)).transpose(1, 2).flatten(2).flatten(0, 1)
    start = stride // 2
    return pixels[start : start + shape[0], start : start + shape[1]].contiguous().cpu().numpy()


def segment(
    candidates: InstanceData,
    features: Tensor,
    class_scores: Tensor,
    shape: tuple[int, int],
    num_things: int,
    settings: Settings,
) -> Segmentation:
    """The panoptic merge: things first, then stuff where it is free and large enough."""
    classes = best_classes(class_scores, shape)
    things = select_things(candidates, settings)
    instances, things = paste_things(things, features, classes < num_things, settings)
    taken, void = instances > 0, len(class_scores)
    areas = cv2.calcHist([classes], [0], (~taken).view(np.uint8), [256], [0, 256]).ravel()
    indices = np.arange(256)
    is_stuff = (indices >= num_things) & (areas >= settings.stuff_area)
    classes = cv2.LUT(classes, np.where(is_stuff, indices, void).astype(np.uint8))
    classes[taken] = things.labels[instances[taken] - 1]
    return Segmentation(classes, instances, things)
