"""From the head's outputs to one label map.

Peaks, kernels and mask logits are computed on the network's device. The masks then move to the host
in one piece, each no larger than its box, and are enlarged and merged there.
"""

import cv2
import numpy as np
import torch
from mmengine.structures import InstanceData
from scipy.special import expit, logit
from torch import Tensor

from mmgvps.models.heads.candidates import select_things, to_host
from mmgvps.models.heads.levels import box_terms
from mmgvps.models.heads.settings import Settings
from mmgvps.models.layers.building import MASK_STRIDE
from mmgvps.structures.segmentation import Segmentation

Window = tuple[slice, slice]
OUTSIDE = -10.0  # the logit of a mask outside its window


def mask_windows(things: InstanceData, height: int, width: int, margin: float) -> np.ndarray:
    """Each thing's box in mask cells [N, 4], rounded outward; without boxes, the whole map."""
    if "bboxes" not in things:
        return np.tile([0, 0, width, height], (len(things), 1))
    low, high = np.hsplit(things.bboxes / MASK_STRIDE, 2)
    extra = margin * (high - low)
    corners = np.hstack([np.floor(low - extra), np.ceil(high + extra)])
    return corners.clip(0, [width, height] * 2).astype(int)


def window_logits(things: InstanceData, features: Tensor, windows: np.ndarray) -> list[np.ndarray]:
    """The logits of each thing's kernel on `features` [C, h, w], inside its window."""
    if not len(things):
        return []
    channels, height, width = features.shape
    cells, kernels = features.permute(1, 2, 0), things.kernels[:, :channels].to(features.device)
    logits = [
        cells[y1:y2, x1:x2] @ kernel
        for kernel, (x1, y1, x2, y2) in zip(kernels, windows.tolist(), strict=True)
    ]
    flat = torch.cat([patch.flatten() for patch in logits]).cpu().numpy()
    pieces = np.split(flat, np.cumsum([patch.numel() for patch in logits[:-1]]))
    patches = [piece.reshape(patch.shape) for piece, patch in zip(pieces, logits, strict=True)]
    if things.kernels.shape[1] > channels and "bboxes" in things:
        x, y = ((torch.arange(n, device="cpu") + 0.5) * MASK_STRIDE for n in (width, height))
        terms = (t.numpy() for t in box_terms(things.kernels[:, channels:], things.bboxes, x, y))
        for patch, (x1, y1, x2, y2), across, down in zip(patches, windows, *terms, strict=True):
            patch += across[x1:x2] + down[y1:y2, None]
    return patches


def enlarge_mask(
    patch: np.ndarray,
    corner: list[int],
    grid: tuple[int, int],
    shape: tuple[int, ...],
    least: float,
    outside: float,
) -> tuple[Window, np.ndarray]:
    """Upsample the part of a window's values that can exceed `least`.

    It equals upsampling the whole `grid` (h, w) with `outside` around the window. Returns the
    pixels that the part covers in an image of `shape`, and their values.
    """
    x, y, width, height = cv2.boundingRect((patch > least).view(np.uint8))
    left, top = corner[0] - 1, corner[1] - 1  # of the padded patch; one more cell takes part
    x1, x2 = max(left + x, 0), min(left + x + width + 2, grid[1])
    y1, y2 = max(top + y, 0), min(top + y + height + 2, grid[0])
    padded = cv2.copyMakeBorder(patch, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=outside)
    part = padded[y1 - top : y2 - top, x1 - left : x2 - left]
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
    grid = (features.shape[1], features.shape[2])
    tensors, things = things, things.numpy()
    windows = mask_windows(things, *grid, settings.box_margin)
    patches = window_logits(tensors, features, windows)
    sure = [expit(patch[patch > logit(settings.mask_thr)]) for patch in patches]
    things.scores = things.scores * np.array([p.sum() / (p.size + 1e-6) for p in sure], np.float32)

    levels = [settings.mask_thr, min(settings.mask_thr, settings.claim_thr or 1), expit(OUTSIDE)]
    inside, least, outside = (
        logit(levels) if settings.upsample_logits else np.array(levels)
    ).tolist()
    instances = np.zeros(on_thing.shape, np.int32)
    bids = np.full(on_thing.shape, outside, np.float32) if settings.claim_thr else None
    kept: list[int] = []
    for i in np.argsort(-things.scores, kind="stable").tolist():
        if things.scores[i] < settings.score_thr or not sure[i].size:
            break
        patch = patches[i] if settings.upsample_logits else expit(patches[i])
        window, chance = enlarge_mask(
            patch, windows[i, :2].tolist(), grid, on_thing.shape, least, outside
        )
        mask = chance > inside
        takes = mask & (instances[window] == 0 if bids is None else bids[window] <= inside)
        area = np.count_nonzero(mask)
        if np.count_nonzero(takes) < max((1 - settings.max_overlap) * area, settings.thing_area):
            continue
        if settings.support and np.count_nonzero(mask & on_thing[window]) < settings.support * area:
            continue
        if bids is not None:
            takes = (mask | (on_thing[window] & (chance > least))) & (chance > bids[window])
            np.copyto(bids[window], chance, where=takes)
        kept.append(i)
        np.copyto(instances[window], len(kept), where=takes)
    things = things[np.array(kept, int)]
    things.kernels = things.kernels[:, : len(features)]
    things.pop("bboxes", None)
    return instances, things


def best_classes(scores: Tensor, shape: tuple[int, int]) -> np.ndarray:
    """The arg-max of `scores` [S, h, w] after bilinear upsampling: uint8, cut to `shape`.

    Between four cells with one winner, that class wins everywhere. Only the other 4x4 blocks, a
    tenth or so of a street scene, are interpolated.
    """
    stride = MASK_STRIDE
    height, width = scores.shape[1:]
    cells = scores.permute(1, 2, 0).flatten(0, 1)
    # The cells of the map with its rim repeated.
    rows, columns = (
        torch.arange(-1, n + 1, device=scores.device).clamp(0, n - 1) for n in (height, width)
    )
    winner = cells.max(1)[1].byte().view(height, width)[rows].index_select(1, columns)
    first = winner[:-1, :-1]
    mixed = (first != winner[:-1, 1:]) | (first != winner[1:, :-1]) | (first != winner[1:, 1:])
    y, x = mixed.nonzero().T
    around = torch.stack([rows[y + dy] * width + columns[x + dx] for dy in (0, 1) for dx in (0, 1)])
    corners = cells.index_select(0, around.flatten()).view(4, -1)
    ramp = (torch.arange(stride, device=scores.device) + 0.5) / stride
    along = torch.stack([1 - ramp, ramp], 1)
    blocks = first[..., None].repeat(1, 1, stride**2)
    inside = (torch.kron(along, along) @ corners).view(stride**2, -1, len(scores))
    blocks[y, x] = inside.max(2)[1].byte().T
    pixels = blocks.unflatten(2, (stride, stride)).transpose(1, 2).flatten(2).flatten(0, 1)
    start = stride // 2
    return pixels[start : start + shape[0], start : start + shape[1]].contiguous().cpu().numpy()


def segment(
    proposals: dict[str, Tensor],
    shape: tuple[int, int],
    num_things: int,
    settings: Settings,
    blank: bool = False,
) -> Segmentation:
    """The panoptic merge of a head's `propose`: things, then free stuff that is large enough.

    Args:
        blank: The last row of `class_scores` is void, and is treated as stuff.
    """
    proposals = dict(proposals)
    features, class_scores = proposals.pop("features"), proposals.pop("class_scores")
    classes = best_classes(class_scores, shape)
    things = select_things(to_host(proposals), settings)
    on_thing = classes < num_things
    instances, things = paste_things(things, features, on_thing, settings)
    taken, void = instances > 0, len(class_scores) - blank
    if settings.stuff_chance:
        areas = _sure_areas(class_scores, shape, settings.stuff_chance)
        areas = np.pad(areas, (0, 256 - len(areas)))
    else:
        areas = cv2.calcHist([classes], [0], (~taken).view(np.uint8), [256], [0, 256]).ravel()
    indices = np.arange(256)
    is_stuff = (indices >= num_things) & (indices < len(class_scores))
    too_small = is_stuff & (areas < settings.stuff_area)
    is_stuff &= ~too_small
    best, classes = classes, cv2.LUT(classes, np.where(is_stuff, indices, void).astype(np.uint8))
    classes[taken] = things.labels[instances[taken] - 1]
    if settings.fill and is_stuff.any():
        holes = np.flatnonzero(cv2.LUT(best, too_small.view(np.uint8)).view(bool) & ~taken)
        _fill(classes, holes, class_scores, np.flatnonzero(is_stuff))
    return Segmentation(classes, instances, things)


def _sure_areas(scores: Tensor, shape: tuple[int, int], chance: float) -> np.ndarray:
    """For each class, about how many pixels have it with that probability."""
    rows, columns = (-(-side // MASK_STRIDE) for side in shape)
    cells = scores.permute(1, 2, 0)[:rows:2, :columns:2].softmax(2)
    return (cells > chance).sum((0, 1)).cpu().numpy() * (2 * MASK_STRIDE) ** 2


def _fill(classes: np.ndarray, holes: np.ndarray, scores: Tensor, allowed: np.ndarray) -> None:
    """Give each flat pixel in `holes` the best `allowed` class in its cell of `scores`."""
    y, x = np.divmod(holes, classes.shape[1])
    cells, rows = np.unique(
        y // MASK_STRIDE * scores.shape[2] + x // MASK_STRIDE, return_inverse=True
    )
    there = scores.flatten(1).T[torch.from_numpy(cells).to(scores.device)].cpu().numpy()
    classes.put(holes, allowed[there[:, allowed].argmax(1)][rows])
