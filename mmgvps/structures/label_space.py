"""The classes of a data set."""

import colorsys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import ImageColor

from mmgvps.errors import InputError
from mmgvps.structures.panoptic import VOID, Runs, classes_of, segments_of, split_codes, tracks_of


@dataclass(frozen=True)
class Category:
    id: int
    name: str
    is_thing: bool
    colour: tuple[int, ...] = field(compare=False)  # RGB


def distinct_colour(number: int) -> tuple[int, ...]:
    """A bright RGB colour that is far from those of nearby numbers."""
    golden_ratio = 0.61803398875
    rgb = colorsys.hsv_to_rgb(number * golden_ratio % 1, 0.95 - 0.2 * (number % 3), 1)
    return tuple(round(255 * channel) for channel in rgb)


def _colour(record: Mapping[str, Any]) -> tuple[int, ...]:
    """From RGB or RGBA, as bytes or as shares of 1, or from CSS text such as `#ff8000`."""
    given = record.get("color") or distinct_colour(int(record["id"]))
    try:
        values = np.array(ImageColor.getrgb(given) if isinstance(given, str) else given, float)
    except (TypeError, ValueError):
        values = np.zeros(0)
    if values.shape not in ((3,), (4,)) or not ((values >= 0) & (values <= 255)).all():
        raise InputError(f"the colour of {record['name']} must be R, G, B to 255, not {given!r}")
    shares = values[:3].max() <= 1 and isinstance(given[0], float)
    return tuple(round(value * (255 if shares else 1)) for value in values[:3].tolist())


@dataclass(frozen=True)
class LabelSpace:
    """Names, colours and kinds of the classes, and the mapping between two numberings.

    A class's *id* is the data set's own and appears in files. Its *index* is its position in
    `categories`, things first as in mmdet, and is used inside the network.
    """

    categories: tuple[Category, ...]

    @classmethod
    def from_records(cls, records: Iterable[Mapping[str, Any]]) -> "LabelSpace":
        """Build from COCO category records: `id`, `name`, `isthing` and optionally `color`."""
        try:
            categories = [
                Category(
                    int(record["id"]),
                    str.strip(record["name"]),
                    bool(int(record["isthing"])),
                    _colour(record),
                )
                for record in records
            ]
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"each class needs an id, a name and isthing ({error!r})") from error
        ids = [category.id for category in categories]
        if not ids or len(set(ids)) < len(ids) or not all(0 <= id_ < VOID for id_ in ids):
            raise InputError(f"class ids must be distinct and from 0 to {VOID - 1}, got {ids}")
        return cls(tuple(sorted(categories, key=lambda c: (not c.is_thing, c.id))))

    def to_records(self) -> list[dict[str, Any]]:
        return [
            {"id": c.id, "name": c.name, "isthing": int(c.is_thing), "color": list(c.colour)}
            for c in sorted(self.categories, key=lambda c: c.id)
        ]

    def __len__(self) -> int:
        return len(self.categories)

    def __str__(self) -> str:
        names = [f"{c.id} {c.name}" for c in self.categories]
        things, stuff = ", ".join(names[: self.num_things]), ", ".join(names[self.num_things :])
        return f"{len(self)} classes (things: {things or 'none'}; stuff: {stuff or 'none'})"

    @cached_property
    def num_things(self) -> int:
        return sum(category.is_thing for category in self.categories)

    @cached_property
    def ids(self) -> np.ndarray:
        """Id by index. The index `len(self)` is void."""
        return np.array([*(category.id for category in self.categories), VOID], np.uint8)

    @cached_property
    def indices(self) -> np.ndarray:
        """Index by id, [256]. Void and unknown ids give `len(self)`."""
        indices = np.full(256, len(self), np.int64)
        indices[self.ids] = np.arange(len(self) + 1)
        return indices

    def name_of(self, segment: int) -> str:
        return self.categories[self.indices[classes_of(segment)]].name

    def from_codes(self, codes: np.ndarray) -> Runs:
        """The segments of a map [H, W] in mmdet's coding."""
        runs = Runs.of(codes)
        indices, numbers = split_codes(runs.values)
        return runs.map(lambda _: segments_of(self.ids[indices], numbers))

    def is_thing(self, segments: ArrayLike) -> np.ndarray:
        return self.indices[classes_of(segments)] < self.num_things

    def is_instance(self, segments: np.ndarray) -> np.ndarray:
        """True for things that are not crowds."""
        return self.is_thing(segments) & (tracks_of(segments) > 0)

    def conform(self, segments: np.ndarray) -> np.ndarray:
        """Drop the track of everything that is not a thing here, and refuse unknown classes."""
        classes = classes_of(segments)
        unknown = np.unique(classes[self.ids[self.indices[classes]] != classes])
        if len(unknown):
            raise InputError(f"class ids {unknown.tolist()} are not among the {self}")
        return np.where(self.is_thing(segments), segments, classes).astype(np.uint32)
