"""From heatmaps to the things that get a mask."""

import torch
import torch.nn.functional as F
from mmengine.structures import InstanceData
from torch import Tensor
from torchvision.ops import nms

from mmgvps.models.heads.levels import divide
from mmgvps.models.heads.settings import Settings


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
    scores, rows = candidates.scores.sort(descending=True, stable=True)
    rows = rows[scores > settings.centre_thr]
    # Rescoring by the mask can only lower a score, so weak ones can go before masks are made.
    if "bboxes" not in candidates:
        things = fuse_kernels(candidates[rows], settings.fusion_thr)
        return things[things.scores >= settings.score_thr][: settings.max_things]
    rows = rows[candidates.scores[rows] >= settings.score_thr]
    # As batched_nms does, whose offset is too small for boxes with negative corners.
    apart = 1e7 * settings.nms_per_class * candidates.labels[rows, None].double()
    kept = nms(candidates.bboxes[rows] + apart, candidates.scores[rows].double(), settings.nms_iou)
    return candidates[rows[kept[: settings.max_things]]]
