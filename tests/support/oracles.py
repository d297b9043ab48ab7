"""The plain, slow form of each optimised step, on whole maps and with loops."""

from collections import Counter, defaultdict

import numpy as np
import torch
import torch.nn.functional as F


def vpq_counts(truths, guesses, length, things):
    """Per class, [TP, FP, FN, IoU] over the windows of one clip of segment maps."""
    counts = defaultdict(lambda: np.zeros(4))
    for start in range(len(truths) - length + 1):
        truth, guess = np.stack(truths[start:][:length]), np.stack(guesses[start:][:length])
        void, matched = truth == 255, set()
        for g in np.unique(truth[~void]).tolist():
            if g in things:  # a crowd
                continue
            found = False
            for p in np.unique(guess).tolist():
                iou = ((truth == g) & (guess == p)).sum() / (
                    (truth == g) | (guess == p) & ~void
                ).sum()
                if p % 256 == g % 256 and iou > 0.5:
                    counts[g % 256] += (1, 0, 0, iou)
                    matched.add(p)
                    found = True
            counts[g % 256][2] += not found
        for p in set(np.unique(guess).tolist()) - matched - {255}:
            excused = void | ((truth == p % 256) & (p % 256 in things))
            counts[p % 256][1] += excused[guess == p].mean() <= 0.5
    return counts


def stq(clips, things):
    """AQ and IoU of (truths, guesses) clips, a pixel at a time."""
    qualities, shared, either = [], Counter(), Counter()
    for truths, guesses in clips:
        pairs = list(zip(np.ravel(truths).tolist(), np.ravel(guesses).tolist(), strict=True))
        for g, p in pairs:
            if g != 255:
                shared[g % 256] += g % 256 == p % 256
                either.update({g % 256, p % 256})
        pairs = [(g, p) for g, p in pairs if g not in things]
        g_area, p_area = Counter(g for g, _ in pairs), Counter(p for _, p in pairs)
        for track in (g for g in g_area if g % 256 in things):
            overlaps = Counter(p for g, p in pairs if g == track and p % 256 in things)
            terms = (n * n / (g_area[track] + p_area[p] - n) for p, n in overlaps.items())
            qualities.append(sum(terms) / g_area[track])
    return np.mean(qualities), np.mean([shared[c] / either[c] for c in either])


def warp_mask(mask, flow):
    height, width = mask.shape
    moved = np.zeros_like(mask)
    for y, x in np.ndindex(height, width):
        u, v = np.round(flow.vectors[y, x] + np.float32([x, y])).astype(int)
        if 0 <= u < width and 0 <= v < height:
            if flow.direction == "forward":
                moved[v, u] = mask[y, x]
            else:
                moved[y, x] = mask[v, u]
    return moved


def head_losses(head, levels, stuff, _merged, features, samples):
    """Panoptic FCN's four terms, an instance and a level at a time, without depth."""

    def resize(image, size):
        return F.interpolate(image[None, None].float(), tuple(size), mode="bilinear")[0, 0]

    def focal(logits, y):
        p = logits.sigmoid()
        entropy = -(y * p.log() + (1 - y) * (1 - p).log())
        return (0.25 * y + 0.75 * (1 - y)) * (p * (1 - y) + (1 - p) * y) ** 2 * entropy

    def dice(kernel, image, g):
        p = torch.einsum("c,chw->hw", kernel, features[image]).sigmoid()
        return 1 - 2 * (p * g).sum() / ((p**2).sum() + (g**2).sum())

    sums, pairs, triples = Counter(), 0, 0
    grid = features.shape[-2:]
    for b, sample in enumerate(samples):
        codes = sample.gt_panoptic_seg.sem_seg[0]
        for level, (regions, _), (low, high) in zip(levels, stuff, head.size_ranges, strict=True):
            height, width = size = level.centres.shape[-2:]
            stride, heat = 4 * grid[1] / width, torch.zeros(level.centres.shape[1:])
            for i, label in enumerate(sample.gt_instances.labels):
                w, h = (
                    sample.gt_instances.bboxes[i, 2:] - sample.gt_instances.bboxes[i, :2]
                ).tolist()
                g = resize(codes // 1000 == i + 1, grid)
                if not (low <= (w * h) ** 0.5 <= high and g.any()):
                    continue
                pairs += 1
                cy, cx = (g.nonzero().float().mean(0) * 4 / stride).long().tolist()
                w, h = w / stride, h / stride
                r = int((0.49 * (w + h) ** 2 + 0.84 * w * h) ** 0.5 - 0.7 * (w + h))
                for y, x in np.ndindex(height, width):
                    if max(abs(y - cy), abs(x - cx)) <= r:
                        value = np.exp(
                            -((y - cy) ** 2 + (x - cx) ** 2) / (2 * ((2 * r + 1) / 3) ** 2)
                        )
                        heat[label, y, x] = max(heat[label, y, x], value)
                scores = (level.centres[b, label].sigmoid() * (resize(g, size) > 0.1)).flatten()
                best, cells = scores.topk(min(7, len(scores)))
                for weight, cell in zip(best / best.sum().clamp(min=1e-8), cells, strict=True):
                    kernel = head.kernel_branch.embed_thing(level.kernels[b].flatten(1)[:, cell])
                    sums["thing"] += weight * dice(kernel, b, g)
            sums["centre"] += focal(level.centres[b], heat).sum()
            for index in range(len(head.label_space)):
                g = resize(codes % 1000 == index, grid)
                region = resize(g, size) * (resize(g, size) >= 0.5)
                sums["region"] += focal(regions[b, index], region).mean()
                if region.any():
                    triples += 1
                    pooled = level.kernels[b][:, region > 0].sum(1) / (height * width)
                    sums["stuff"] += dice(head.kernel_branch.embed_stuff(pooled), b, g)
    return {
        "loss_centre": sums["centre"] / pairs,
        "loss_region": sums["region"] / len(samples),
        "loss_thing": 4 * sums["thing"] / pairs,
        "loss_stuff": 4 * sums["stuff"] / triples,
    }
