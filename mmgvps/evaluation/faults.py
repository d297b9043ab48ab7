"""Why VPQ is below 100."""

import numpy as np

from mmgvps.evaluation.overlap import Overlap
from mmgvps.evaluation.vpq import qualities
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import classes_of, segments_of

FAULTS = ("missed", "false", "badly_cut", "wrongly_linked")


class PerfectLinks:
    """Renames the predicted things of one video, as a tracker that knew the truth would."""

    def __init__(self, space: LabelSpace) -> None:
        self.space = space
        self.names: dict[tuple[bool, int], int] = {}

    def __call__(self, table: Overlap) -> Overlap:
        """Of the things that lie mostly on a true object, the largest takes that object's name."""
        guesses, rows = np.unique(table.prediction, return_inverse=True)
        on_object = self.space.is_instance(table.truth)
        on_object &= classes_of(table.truth) == classes_of(table.prediction)
        mostly = np.flatnonzero(
            on_object & (2 * table.pixels > np.bincount(rows, table.pixels)[rows])
        )
        mostly = mostly[np.argsort(table.pixels[mostly])]
        owners = dict(zip(table.truth[mostly].tolist(), rows[mostly].tolist(), strict=True))
        keys = [(False, guess) for guess in guesses.tolist()]
        for truth, row in owners.items():
            keys[row] = (True, truth)
        names = [self.names.setdefault(key, len(self.names) + 1) for key in keys]
        tracks = np.where(self.space.is_thing(guesses), names, 0)
        return table._replace(prediction=segments_of(classes_of(guesses), tracks)[rows])


def split_loss(counts: np.ndarray, linked: np.ndarray) -> np.ndarray:
    """Shares [4, classes] of `FAULTS` that add up to 1 - VPQ.

    `counts` and `linked` are those of `match_tubes`, without and with `PerfectLinks`.
    """
    tp, fp, fn, iou = linked
    weight = np.where(counts[:3].sum(0) > 0, np.maximum(tp + (fp + fn) / 2, 0.5), np.nan)
    own = np.stack([fn / 2, fp / 2, tp - iou]) / weight
    return np.vstack([own, 1 - qualities(counts)[0] - own.sum(0)])
