import numpy as np
import pytest

from mmgvps.errors import InputError
from mmgvps.io.classes import load_classes
from mmgvps.structures.panoptic import Runs, segments_of


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (13, 17)])
def test_runs_hold_the_map_and_its_regions(shape):
    pixels, other = np.random.randint(0, 4, (2, *shape))
    runs = Runs.of(pixels)
    assert np.array_equal(runs.dense(), pixels)
    for value, area, box in zip(*runs.regions(), strict=True):
        y, x = np.nonzero(pixels == value)
        assert (area, *box) == (len(x), x.min(), y.min(), x.max() + 1, y.max() + 1)
    first, second = runs.split_with(Runs.of(other))
    assert np.array_equal(first.starts, second.starts)
    assert np.array_equal([first.dense(), second.dense()], [pixels, other])


def test_things_come_first_whatever_the_ids():
    space = load_classes(
        [{"id": i, "name": str(i), "isthing": i in (7, 90)} for i in (90, 2, 7, 40)]
    )
    assert space.ids.tolist() == [7, 90, 2, 40, 255]
    assert space.indices[[2, 7, 255]].tolist() == [2, 0, 4]
    assert space.conform(segments_of([7, 40, 255], [5, 5, 5])).tolist() == [5 * 256 + 7, 40, 255]
    with pytest.raises(InputError, match=r"\[3\]"):
        space.conform(segments_of([3], [0]))


@pytest.mark.parametrize(
    "classes",
    [
        "citiscapes",
        [{"id": 1, "name": "a"}],
        [{"id": 255, "name": "a", "isthing": 0}],
        [{"id": 1, "name": "a", "isthing": 0}] * 2,
    ],
)
def test_bad_classes_are_refused(classes):
    with pytest.raises(InputError):
        load_classes(classes)
