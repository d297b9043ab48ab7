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
from scipy.special import expit, logit
from torch import Tensor
from torchvision.ops import nms

from mmgvps.models.heads.levels import MASK_STRIDE, box_terms, divide

Window = tuple[slice, slice]
OUTSIDE = -10.0  # the logit of a mask outside its window


@dataclass(frozen=True)
class Settings:
    """Thresholds of the decoding. The defaults are Panoptic FCN's for Cityscapes."""

    centre_thr: float = 0.01  # weaker peaks are not candidates
    max_things: int = 200  # per frame; a level supplies up to half of them
    nms_iou: float = 0.5  # raising it keeps more overlapping boxes
    nms_per_class: bool = True  # if not, a cell is also a peak of its best class alone
    use_boxes: bool = True  # if not, a model that has boxes decodes as Panoptic FCN does
    fusion_thr: float = 0.97  # without boxes, kernels of at least this cosine are one thing
    box_margin: float = 0.0  # widens each box on all sides by this share of its side
    mask_thr: float = 0.5
    upsample_logits: bool = False  # not probabilities; right for a head with `mask_points`
    # If set, a pixel goes to the thing most likely there, not to the best-scored one, and where
    # the semantic map shows a thing this probability is enough. It closes void rims round masks.
    claim_thr: float | None = None
    score_thr: float = 0.2  # on the centre score times the mask's mean probability
    max_overlap: float = 0.5  # a mask is dropped if better ones hide more than this share of it
    support: float = 0.0  # or if the semantic map shows a thing in less than this share of it
    thing_area: int = 1  # or if it would get fewer pixels
    stuff_area: int = 2048  # smaller stuff segments become void; in pixels
    fill: bool = False  # what would be void takes its best class among the stuff that is left


@dataclass
class Segmentation:
    """One frame before tracking, on the host."""

    classes: np.ndarray  # uint8 [H, W], class indices; the number of classes is void
    instances: np.ndarray  # int32 [H, W], 0 or 1 + a row of `things`
    things: InstanceData  # arrays `labels` [N], `scores` [N], `kernels` and any `embeddings`


def find_peaks(logits: Tensor, window: int, settings: Settings) -> tuple[Tensor, Tensor, Tensor]:
    """Scores, labels and flat cells of the best local maxima of smoothed heatmaps [T, h, w]."""
    count, cells = (settings.max_things + 1) // 2, logits.shape[1] * logits.shape[2]
    if not logits.shape[0]:
        nothing = logits.new_zeros(0, dtype=torch.long)
        return nothing.float(), nothing, nothing
    heat = (logits if settings.nms_per_class else logits.amax(0, True)).sigmoid()[None]
    heat = (heat + F.avg_pool2d(F.pad(heat, [window // 2] * 4), window, 1)) / 2
    heat = heat * (heat == F.max_pool2d(heat, 3, 1, 1))
    scores, indices = F.pad(heat.flatten(), (0, count)).topk(count)  # a map may have fewer cells
    indices = indices * (scores > 0)
    if settings.nms_per_class:
        return scores, *divide(indices, cells)
    return scores, logits.flatten(1)[:, indices].argmax(0), indices


def to_host(columns: dict[str, Tensor]) -> InstanceData:
    """Tensors of one length, brought over in one transfer."""
    flat = torch.cat([column.flatten().float() for column in columns.values()]).cpu()
    pieces = flat.split([column.numel() for column in columns.values()])
    return InstanceData(
        **{
            key: piece.view(column.shape).to(column.dtype)
            for (key, column), piece in zip(columns.items(), pieces, strict=True)
        }
    )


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
    scores, order = candidates.scores.sort(descending=True, stable=True)
    things = candidates[order[scores > settings.centre_thr]]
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


def window_logits(things: InstanceData, features: Tensor, windows: np.ndarray) -> list[np.ndarray]:
    """The logits of each thing's kernel on `features` [C, h, w], inside its window."""
    if not len(things):
        return []
    channels, height, width = features.shape
    cells, kernels = features.permute(1, 2, 0), things.kernels[:, :channels].to(features.device)
    logits = [
        torch.linalg.vecdot(cells[y1:y2, x1:x2], kernel)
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
    windows = mask_windows(things.numpy(), *grid, settings.box_margin)
    patches, things = window_logits(things, features, windows), things.numpy()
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
    proposals: dict[str, Tensor], shape: tuple[int, int], num_things: int, settings: Settings
) -> Segmentation:
    """The panoptic merge of a head's `propose`: things, then free stuff that is large enough."""
    proposals = dict(proposals)
    features, class_scores = proposals.pop("features"), proposals.pop("class_scores")
    classes = best_classes(class_scores, shape)
    things = select_things(to_host(proposals), settings)
    instances, things = paste_things(things, features, classes < num_things, settings)
    taken, void = instances > 0, len(class_scores)
    areas = cv2.calcHist([classes], [0], (~taken).view(np.uint8), [256], [0, 256]).ravel()
    indices = np.arange(256)
    is_stuff = (indices >= num_things) & (indices < void) & (areas >= settings.stuff_area)
    classes = cv2.LUT(classes, np.where(is_stuff, indices, void).astype(np.uint8))
    classes[taken] = things.labels[instances[taken] - 1]
    if settings.fill and is_stuff.any():
        _fill(classes, class_scores, np.flatnonzero(is_stuff))
    return Segmentation(classes, instances, things)


def _fill(classes: np.ndarray, scores: Tensor, allowed: np.ndarray) -> None:
    """Give each void pixel the best of the `allowed` classes in its cell of `scores` [S, h, w]."""
    holes = np.flatnonzero(classes == len(scores))
    y, x = np.divmod(holes, classes.shape[1])
    cells, rows = np.unique(
        y // MASK_STRIDE * scores.shape[2] + x // MASK_STRIDE, return_inverse=True
    )
    there = scores.flatten(1).T[torch.from_numpy(cells).to(scores.device)].cpu().numpy()
    classes.put(holes, allowed[there[:, allowed].argmax(1)][rows])
