"""From class probabilities and the masks of boxes to one panoptic map that holds no guess."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.ndimage import median_filter
from scipy.special import logit

from mmgvps.labelling.masks import SoftMask
from mmgvps.structures.box import Box


@dataclass(frozen=True)
class Rules:
    """Thresholds of the merge."""

    doubt: float = 0.4  # a stuff pixel whose class is less likely than this is void
    segment_doubt: float = 0.65  # so is a whole stuff class, on the mean of its pixels
    stuff_share: float = 4e-4  # or if it has less than this share of the image
    keep: float = 0.55  # the least product of a detection's score and the decoder's agreement
    trust: float = 0.25  # what the detector's class counts beside the decoder's probabilities
    duplicate: float = 0.4  # a detection goes if better ones cover more than this share of it
    blob_share: float = 2e-3  # of the image: a smaller region that no detection covers stays void
    blob_fit: float = 0.6  # so does one whose IoU with SAM's mask in its box is less


Thing = tuple[Box, SoftMask]


def refined(thing: Thing, chances: np.ndarray, num_things: int) -> Thing:
    """Add the decoder's opinion, unless it does not see the thing at all.

    Here and below, `chances` [H, W, classes] are the decoder's probabilities.
    """
    box, mask = thing
    chance, inside = chances[mask.window][..., :num_things].sum(2), mask.logits > 0
    if not inside.any() or chance[inside].mean() < 0.4:
        return thing
    return box, replace(mask, logits=mask.logits + logit(chance.clip(0.01, 0.9)))


def confirmed(
    things: Sequence[Thing], chances: np.ndarray, num_things: int, rules: Rules
) -> list[Thing]:
    """The detections that the decoder agrees with, once each, with the class that both favour."""
    rated = []
    for box, mask in things:
        if (inside := mask.logits > 0).any():
            votes = chances[mask.window][inside, :num_things].mean(0)
            score = box.score * float(votes.sum()) ** 0.5
            votes = votes / (votes.sum() + 1e-6)
            votes[box.label] += rules.trust
            rated.append((replace(box, label=int(votes.argmax()), score=score), mask))
    kept, taken = [], np.zeros(chances.shape[:2], bool)
    for box, mask in sorted(rated, key=lambda thing: -thing[0].score):
        inside = mask.logits > 0
        if box.score > rules.keep and taken[mask.window][inside].mean() < rules.duplicate:
            taken[mask.window] |= inside
            kept.append((box, mask))
    return kept


def overlooked(
    things: Sequence[Thing],
    chances: np.ndarray,
    num_things: int,
    rules: Rules,
    segment: Callable[[Box], SoftMask],
) -> Iterator[Thing]:
    """The things that only the decoder sees: regions of one class that SAM takes for one object."""
    classes = chances.argmax(2)
    for _, mask in things:
        classes[mask.window][mask.logits > 0] = num_things
    least = rules.blob_share * classes.size
    for label in np.flatnonzero(np.bincount(classes.ravel())[:num_things] > least).tolist():
        own = cv2.morphologyEx((classes == label).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5)))
        _, blobs, sizes, _ = cv2.connectedComponentsWithStats(own)
        for number in np.flatnonzero(sizes[1:, 4] > least) + 1:
            x, y, width, height = sizes[number, :4].tolist()
            box = Box(np.array([x, y, x + width, y + height], float), label)
            mask = segment(box)
            blob, inside = blobs[mask.window] == number, mask.logits > 0
            score = float(chances[mask.window][blob, label].mean())
            if score > 0.75 and (blob & inside).sum() > rules.blob_fit * (blob | inside).sum():
                yield replace(box, score=min(score, 0.99)), mask


def paint(things: Sequence[Thing], chances: np.ndarray) -> np.ndarray:
    """int32 [H, W], 0 or 1 + a row of `things`. What stands lower in the image is in front.

    Two exceptions: between classes, as of a rider and a bicycle, the decoder decides where it is
    sure; and a thing that would be hidden almost wholly must be in front, for it was seen.
    """
    instances = np.zeros(chances.shape[:2], np.int32)
    labels = np.array([0, *(box.label for box, _ in things)])
    order = sorted(range(len(things)), key=lambda row: things[row][0].corners[3])
    for row in order:
        box, mask = things[row]
        there, owners = chances[mask.window], instances[mask.window]
        theirs = np.take_along_axis(there, labels[owners][..., None], 2)[..., 0]
        owners[(mask.logits > 0) & ~((owners > 0) & (theirs > there[..., box.label] + 0.5))] = (
            row + 1
        )
    for row in sorted(order, key=lambda row: -things[row][1].logits.size):
        mask = things[row][1]
        inside, owners = mask.logits > 0, instances[mask.window]
        if np.count_nonzero(owners == row + 1) < 0.3 * np.count_nonzero(inside):
            owners[inside] = row + 1
    return instances


def stuff_map(chances: np.ndarray, num_things: int, free: np.ndarray, rules: Rules) -> np.ndarray:
    """uint8 [H, W] of stuff classes. Doubt and things are void, the number of classes."""
    void, classes = chances.shape[2], chances.argmax(2)
    best = np.take_along_axis(chances, classes[..., None], 2)[..., 0]
    areas = np.bincount(classes[free], minlength=void)
    means = np.bincount(classes[free], best[free], void) / np.maximum(areas, 1)
    kept = (areas >= rules.stuff_share * free.size) & (means >= rules.segment_doubt)
    kept[:num_things] = False
    return np.where(kept[classes] & (best >= rules.doubt), classes, void).astype(np.uint8)


def bonnet(chance: np.ndarray) -> np.ndarray:
    """Boolean [H, W]: in each column, the stretch up from the bottom that is mostly own vehicle.

    It closes the holes where a bonnet mirrors the street, but not the gap below a mirror.
    """
    evidence = np.cumsum(chance[::-1] - 0.65, 0)[::-1]
    tops = np.where(evidence.max(0) > 0, evidence.argmax(0), len(chance))
    return np.arange(len(chance))[:, None] >= median_filter(tops, len(tops) // 16 | 1)


def seated(thing: Thing, chances: np.ndarray, indices: Mapping[str, int]) -> Thing:
    """A person or a rider is a rider just where the decoder sees a two-wheeler under them."""
    box, mask = thing
    names = ("person", "rider", "bicycle", "motorcycle")
    person, rider, *wheels = (indices.get(name, -1) for name in names)
    if min(person, rider, *wheels) < 0 or box.label not in (person, rider):
        return thing
    x1, y1, x2, y2 = box.corners.round().astype(int).tolist()
    below = chances[(y1 + y2) // 2 : y2 + (y2 - y1) // 3 + 1, x1 : x2 + 1]
    votes = chances[mask.window][mask.logits > 0].sum(0)
    on_wheels = below.size and below[..., wheels].sum(2).mean() > 0.18
    rides = on_wheels and votes[rider] > votes[person] / 2
    return replace(box, label=rider if rides else person), mask
