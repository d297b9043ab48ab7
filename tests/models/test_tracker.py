import numpy as np
import pytest
from mmengine.structures import InstanceData
from support.models import Following

from mmgvps.benchmark import literal
from mmgvps.models.trackers.kernel_flow import KernelFlowTracker
from mmgvps.structures.flow import Flow


def step(tracker, row, kernels=None, shift=0, labels=None):
    """One frame of one row; `shift` is how far everything moved to the right."""
    instances = np.array([[int(character) for character in row]], np.int32)
    count = instances.max()
    things = InstanceData(
        labels=np.array(labels or [0] * count, int),
        kernels=np.array(kernels or np.ones((count, 2)), np.float32),
    )
    flow = Flow(np.full((1, len(row), 2), (shift, 0), np.float32), "forward")
    return tracker.update(instances, things, flow).tolist()


def test_flow_tells_look_alikes_apart():
    tracker = Following(KernelFlowTracker())
    assert step(tracker, "112200") == [1, 2]
    assert step(tracker, "002211", shift=2) == [2, 1]


def test_kernels_match_without_overlap():
    tracker = Following(KernelFlowTracker())
    step(tracker, "1200", [[1, 0], [0, 1]])
    assert step(tracker, "0012", [[0, 5], [1, 1]]) == [2, 3]


@pytest.mark.parametrize(("gap", "expected"), [(2, 1), (3, 2)])
def test_a_hidden_mask_moves_on_for_n_e_frames(gap, expected):
    tracker = Following(KernelFlowTracker(kernel_weight=0, threshold=0.3, max_missed=2))
    step(tracker, "10000")
    for _ in range(gap):
        assert step(tracker, "00000", shift=1) == []
    assert step(tracker, ("0" * (gap + 1) + "1").ljust(5, "0"), shift=1) == [expected]


@pytest.mark.parametrize(("same_class", "expected"), [(False, 1), (True, 2)])
def test_a_change_of_class(same_class, expected):
    tracker = Following(KernelFlowTracker(same_class=same_class))
    step(tracker, "11", labels=[0])
    assert step(tracker, "11", labels=[1]) == [expected]
    tracker = Following(tracker.tracker)
    assert step(tracker, "11") == [1]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_one_label_map_equals_a_mask_per_track(seed, direction):
    rng, frames = np.random.default_rng(seed), []
    for _ in range(12):
        count, instances = rng.integers(5), np.zeros((10, 14), np.int32)
        for number in range(count):
            y, x = rng.integers(0, 8, 2)
            instances[y : y + 6, x : x + 7] = number + 1
        vectors = (rng.normal(0, 1.5, 2) + rng.normal(0, 0.7, (10, 14, 2))).astype(np.float32)
        frames.append((instances, rng.normal(1, 0.6, (count, 4)), Flow(vectors, direction)))
    tracker, plain = (
        Following(KernelFlowTracker(threshold=1.0, max_missed=3)),
        Following(literal.WholeMaskTracker(1.0, 3)),
    )
    for instances, kernels, flow in frames:
        frame = (instances, InstanceData(labels=np.zeros(len(kernels), int), kernels=kernels), flow)
        assert tracker.update(*frame).tolist() == plain.update(*frame).tolist()
    assert len(tracker.state.rows) <= 16
