"""Which frames of a video a user wants, and which parts of their results."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from mmgvps.errors import InputError
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import VOID, Runs, classes_of, resize_labels, tracks_of

F = TypeVar("F", bound=Any)  # has an `index` and a `time`
ROUNDING = 1e-4  # seconds


@dataclass(frozen=True)
class Stretch:
    """Every n-th frame from the time `start` and the index `first`, until before the time `end`."""

    start: float = 0.0
    end: float | None = None
    every: int = 1
    first: int = 0

    def __post_init__(self) -> None:
        if not (0 <= self.start < (np.inf if self.end is None else self.end) and self.every >= 1):
            raise InputError(
                f"start must be from 0 and before end, and every from 1; got start {self.start}, "
                f"end {self.end} and every {self.every}"
            )

    def reached(self, index: int, time: float | None) -> bool:
        if time is None and (self.start or self.end):
            raise InputError("start and end need the frames' times; give --fps or --timestamps")
        return index >= self.first and (time or 0) >= self.start - ROUNDING

    def select(self, frames: Iterable[F]) -> Iterator[F]:
        due = None
        for frame in frames:
            if self.reached(frame.index, frame.time):
                if self.end and frame.time >= self.end - ROUNDING:
                    return
                if due is None or frame.index >= due:
                    due = frame.index + self.every
                    yield frame


class Sieve:
    """Makes void what is not wanted. Ids stay those that they would be without it.

    Args:
        only: Names of the classes to keep; by default all.
        ignore: Boolean [H, W], of the frames' size or shape.
    """

    def __init__(
        self,
        space: LabelSpace,
        min_score: float | None = None,
        only: Collection[str] | None = None,
        ignore: np.ndarray | None = None,
    ) -> None:
        if not 0 <= (min_score or 0) <= 1:
            raise InputError(f"the least score is from 0 to 1, not {min_score}")
        names = {name.casefold() for name in ([only] if isinstance(only, str) else only or ())}
        if unknown := names - {category.name.casefold() for category in space.categories}:
            raise InputError(f"{', '.join(sorted(unknown))}: not among the {space}")
        self.unwanted = [c.id for c in space.categories if names and c.name.casefold() not in names]
        self.min_score, self.ignore = min_score or 0, ignore
        self._runs: Runs | None = None

    def __call__(self, segments: Runs, scores: Mapping[int, float]) -> Runs:
        if self.ignore is not None:
            segments, ignored = segments.split_with(self._ignored(self.ignore, segments.shape))
            segments = segments.map(lambda values: np.where(ignored.values, VOID, values))
        weak = [id_ for id_, score in scores.items() if score < self.min_score]
        if not (weak or self.unwanted):
            return segments
        values = segments.values
        dropped = np.isin(tracks_of(values), weak) | np.isin(classes_of(values), self.unwanted)
        return segments.map(lambda _: np.where(dropped, VOID, values))

    def _ignored(self, mask: np.ndarray, shape: tuple[int, int]) -> Runs:
        if self._runs is None or self._runs.shape != shape:
            if abs(mask.shape[0] * shape[1] / mask.shape[1] - shape[0]) > max(shape[0] / 100, 1):
                raise InputError(
                    f"the mask to ignore is {mask.shape[1]}x{mask.shape[0]}, which does not fit "
                    f"frames of {shape[1]}x{shape[0]}"
                )
            self._runs = Runs.of(resize_labels(mask.view(np.uint8), shape))
        return self._runs
