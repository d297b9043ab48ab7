"""The two halves of segmentation and tracking quality (Weber et al., 2021)."""

import numpy as np

from mmgvps.evaluation.overlap import Overlap
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import VOID, classes_of


def class_overlaps(table: Overlap, space: LabelSpace) -> np.ndarray:
    """Intersection and union of each class index, and last of predicted void: [2, classes + 1]."""
    table = table.where(classes_of(table.truth) != VOID)
    truth, guess = (space.indices[classes_of(side)] for side in (table.truth, table.prediction))
    size = len(space) + 1
    shared = np.bincount(truth, table.pixels * (truth == guess), size)
    areas = np.bincount(truth, table.pixels, size) + np.bincount(guess, table.pixels, size)
    return np.stack([shared, areas - shared])


def association(table: Overlap, space: LabelSpace) -> np.ndarray:
    """The association quality of each true track, from a whole video's merged table."""
    table = table.where(space.is_instance(table.truth) | ~space.is_thing(table.truth))  # no crowds
    truths, truth_rows = np.unique(table.truth, return_inverse=True)
    _, guess_rows = np.unique(table.prediction, return_inverse=True)
    truth_area = np.bincount(truth_rows, table.pixels)
    union = (
        truth_area[truth_rows] + np.bincount(guess_rows, table.pixels)[guess_rows] - table.pixels
    )
    terms = space.is_thing(table.prediction) * table.pixels * (table.pixels / union)
    return (np.bincount(truth_rows, terms) / truth_area)[space.is_thing(truths)]
