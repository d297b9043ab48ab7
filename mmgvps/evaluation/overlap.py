"""The table that every metric is computed from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mmgvps.structures.panoptic import Runs


class Overlap(NamedTuple):
    """How many pixels each true segment shares with each predicted one; three arrays [N]."""

    truth: np.ndarray
    prediction: np.ndarray
    pixels: np.ndarray

    @classmethod
    def of(cls, truth: Runs, prediction: Runs) -> "Overlap":
        truth, prediction = truth.split_with(prediction)
        return cls(truth.values, prediction.values, truth.lengths).merged()

    @classmethod
    def join(cls, tables: Sequence["Overlap"]) -> "Overlap":
        """All rows, in order, not yet merged."""
        return cls(*(np.concatenate(column) for column in zip(*tables, strict=True)))

    def merged(self) -> "Overlap":
        """One row per distinct pair."""
        pairs = self.truth.astype(np.uint64) << 32 | self.prediction.astype(np.uint64)
        ordered = np.sort(pairs)  # faster than the arg-sort that np.unique's inverse needs
        distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
        pixels = np.bincount(np.searchsorted(distinct, pairs), self.pixels).astype(np.int64)
        return Overlap((distinct >> 32).astype(np.uint32), distinct.astype(np.uint32), pixels)

    def where(self, keep: np.ndarray) -> "Overlap":
        return Overlap(*(column[keep] for column in self))
