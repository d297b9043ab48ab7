"""Video panoptic quality (Kim et al., 2020), equation 6."""

import numpy as np

from mmgvps.evaluation.overlap import Overlap
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import VOID, classes_of, tracks_of


def first_classes(segments: np.ndarray) -> np.ndarray:
    """Give every segment the class that its track had where it first appears in `segments`."""
    tracks = tracks_of(segments)
    _, first, rows = np.unique(tracks, return_index=True, return_inverse=True)
    return np.where(tracks > 0, segments[first][rows], segments)


def match_tubes(table: Overlap, space: LabelSpace) -> tuple[np.ndarray, Overlap]:
    """Match the tubes in one window's merged table.

    Returns TP, FP, FN and the summed IoU of each class index, [4, classes], and the matched rows.
    """
    truths, truth_rows = np.unique(table.truth, return_inverse=True)
    guesses, guess_rows = np.unique(table.prediction, return_inverse=True)
    truth_area = np.bincount(truth_rows, table.pixels)
    guess_area = np.bincount(guess_rows, table.pixels)

    is_crowd = space.is_thing(truths) & ~space.is_instance(truths)
    on_void, on_crowd = classes_of(table.truth) == VOID, is_crowd[truth_rows]
    same_class = classes_of(table.truth) == classes_of(table.prediction)
    void_area = np.bincount(guess_rows, table.pixels * on_void)
    excused_area = void_area + np.bincount(guess_rows, table.pixels * (on_crowd & same_class))

    union = truth_area[truth_rows] + (guess_area - void_area)[guess_rows] - table.pixels
    iou = table.pixels / np.maximum(union, 1)
    matched = same_class & ~on_void & ~on_crowd & (iou > 0.5)
    missed, false = ~is_crowd, 2 * excused_area <= guess_area
    missed[truth_rows[matched]] = false[guess_rows[matched]] = False

    def per_class(segments: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(space.indices[classes_of(segments)], weights, len(space) + 1)[:-1]

    hits = table.where(matched)
    counts = [per_class(hits.truth), per_class(guesses[false]), per_class(truths[missed])]
    return np.stack([*counts, per_class(hits.truth, iou[matched])]), hits


def qualities(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """PQ, SQ and RQ [..., classes] from counts [..., 4, classes]; NaN where nothing was counted."""
    tp, fp, fn, iou = np.moveaxis(counts, -2, 0)
    weight = np.where(tp + fp + fn > 0, tp + (fp + fn) / 2, np.nan)
    return iou / weight, np.where(np.isnan(weight), np.nan, iou / np.maximum(tp, 1)), tp / weight
