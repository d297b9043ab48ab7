"""HOTA (Luiten et al., 2021), IDF1 and sMOTSA on masks, for each thing class."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmgvps.evaluation.overlap import Overlap
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import VOID, classes_of

SCORES = ("HOTA", "DetA", "AssA", "IDF1", "sMOTSA")
LIMITS = np.arange(1, 20) / 20 - 1e-12  # of IoU, over which HOTA is averaged
HALF = 0.5 - 1e-12


class Sightings(NamedTuple):
    """One frame's objects as segments, and the pairs of one class that overlap."""

    truths: np.ndarray
    guesses: np.ndarray
    pairs: np.ndarray  # [N, 2], rows of those two
    ious: np.ndarray

    @classmethod
    def of(cls, table: Overlap, space: LabelSpace) -> "Sightings":
        """An unmatched guess is left out if it lies mostly on void or on a crowd of its class."""
        truths, rows = np.unique(table.truth, return_inverse=True)
        guesses, columns = np.unique(table.prediction, return_inverse=True)
        areas = np.bincount(columns, table.pixels)
        unions = np.bincount(rows, table.pixels)[rows] + areas[columns] - table.pixels
        real, claimed = space.is_instance(truths), space.is_instance(guesses)
        alike, ious = classes_of(table.truth) == classes_of(table.prediction), table.pixels / unions
        unknown = (classes_of(table.truth) == VOID) | (alike & ~real[rows])
        excused = 2 * np.bincount(columns, table.pixels * unknown) > areas
        excused[columns[alike & real[rows] & (ious > HALF)]] = False
        claimed &= ~excused
        kept = alike & real[rows] & claimed[columns]
        pairs = np.stack([(real.cumsum() - 1)[rows], (claimed.cumsum() - 1)[columns]], 1)
        return cls(truths[real], guesses[claimed], pairs[kept], ious[kept])


def _best(pairs: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Which of the distinct `pairs` [N, 2] make the one-to-one matching of the highest gain."""
    chosen = np.ones(len(pairs), bool)
    if all(np.bincount(side).max(initial=0) < 2 for side in pairs.T):
        return chosen
    from scipy.optimize import linear_sum_assignment  # takes as long as all of a short `eval`
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows, columns = (pairs + np.array([0, pairs[:, 0].max() + 1])).T
    graph = coo_array((chosen, (rows, columns)), shape=(columns.max() + 1,) * 2)
    parts = connected_components(graph, directed=False)[1][rows]
    for part in np.split(np.argsort(parts, kind="stable"), np.bincount(parts).cumsum()):
        if len(part) > 1:
            y, x = (np.unique(side, return_inverse=True)[1] for side in pairs[part].T)
            table = np.zeros((y.max() + 1, x.max() + 1))
            table[y, x] = gains[part]
            partners = np.full(len(table), -1)
            np.put(partners, *linear_sum_assignment(table, maximize=True))
            chosen[part] = partners[y] == x
    return chosen


def tracking_counts(frames: Sequence[Sightings], space: LabelSpace) -> np.ndarray:
    """[things, 4 + 2 x limits] for one video, which add up over videos.

    They are the true and the guessed masks, IDF1's matches and sMOTSA's gain; then for each of
    `LIMITS` the matches, and their summed association.
    """
    truths, guesses, pairs, ious = (np.concatenate(column) for column in zip(*frames, strict=True))
    sizes = np.array([(len(frame.truths), len(frame.guesses)) for frame in frames])
    pairs = pairs + np.repeat(sizes.cumsum(0) - sizes, [len(frame.ious) for frame in frames], 0)
    (_, objects, lives), (_, tracks, lengths) = (
        np.unique(side, return_inverse=True, return_counts=True) for side in (truths, guesses)
    )
    ids = np.stack([objects[pairs[:, 0]], tracks[pairs[:, 1]]], 1)
    links, first, link = np.unique(ids, axis=0, return_index=True, return_inverse=True)
    link, both = link.ravel(), lives[links[:, 0]] + lengths[links[:, 1]]

    def per_link(values: np.ndarray) -> np.ndarray:
        return np.bincount(link, values, len(links))

    def per_class(segments: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(space.indices[classes_of(segments)], values, space.num_things)

    rivals = sum(np.bincount(side, ious)[side] for side in pairs.T) - ious if len(ious) else ious
    soft = per_link(ious / rivals)
    matched = _best(pairs, (soft / (both - soft))[link] * ious)
    hits = [per_link(matched & (ious > limit)) for limit in LIMITS]
    good, owners = ious > HALF, truths[pairs[first, 0]]
    together = per_link(good)
    # Masks do not overlap, so an IoU of a half admits no rival. Each object's matches are in order.
    own = ids[good][np.argsort(ids[good, 0], kind="stable")]
    switched = own[1:, 0][(own[1:, 0] == own[:-1, 0]) & (own[1:, 1] != own[:-1, 1])]
    gain = per_class(owners, per_link(good * ious) + together) - per_class(guesses)
    return np.column_stack(
        [
            per_class(truths),
            per_class(guesses),
            per_class(owners, together * _best(links, together)),
            gain - per_class(np.unique(truths)[switched]),
            *(per_class(owners, each) for each in hits),
            *(per_class(owners, each**2 / (both - each)) for each in hits),
        ]
    )


def tracking_scores(counts: np.ndarray) -> dict[str, np.ndarray]:
    """`SCORES` for each thing class; NaN for one that is neither true nor guessed anywhere."""
    true, guessed, identified, gain = counts[:, :4].T
    hits, association = np.hsplit(counts[:, 4:], 2)
    masks = np.where(true + guessed > 0, true + guessed, np.nan)
    detection = hits / (masks[:, None] - hits)
    association = association / hits.clip(1) + 0 * detection
    means = [x.mean(1) for x in (np.sqrt(detection * association), detection, association)]
    others = [2 * identified / masks, gain / np.where(true > 0, true, np.nan)]
    return dict(zip(SCORES, [*means, *others], strict=True))
