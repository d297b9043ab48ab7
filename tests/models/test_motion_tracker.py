import numpy as np
import pytest
from mmengine.structures import InstanceData
from support.models import Following

from mmgvps.models.trackers.colours import colours
from mmgvps.models.trackers.motion import MotionTracker
from mmgvps.structures.flow import Flow
from mmgvps.structures.frame import Frame
from mmgvps.structures.panoptic import Runs
from mmgvps.structures.segmentation import Segmentation


def step(tracker, *columns, flow=None, elapsed=None, **fields):
    """A frame with a 20x20 thing at each of `columns`. Gives the ids and the labels."""
    instances = np.zeros((40, 600), np.int32)
    for number, x in enumerate(columns, 1):
        instances[10:30, x : x + 20] = number
    fields = {"labels": np.zeros(len(columns), int), "scores": np.ones(len(columns)), **fields}
    things = InstanceData(**{key: np.array(value) for key, value in fields.items()})
    return tracker.update(instances, things, flow, elapsed).tolist(), things.labels.tolist()


def test_a_hidden_object_keeps_its_own_motion():
    tracker = Following(MotionTracker())
    for x in range(0, 40, 8):
        assert step(tracker, x, 70)[0] == [1, 2]
    for _ in range(8):  # it passes behind the one that stands still
        assert step(tracker, 70)[0] == [2]
    assert step(tracker, 30, 70, 104)[0] == [3, 2, 1]


def test_a_look_alike_elsewhere_is_a_new_object():
    tracker = Following(MotionTracker())
    for _ in range(3):
        step(tracker, 0, embeddings=[[1.0, 0]])
    assert step(tracker, 300, embeddings=[[1.0, 0]])[0] == [2]


def test_appearance_settles_what_motion_cannot():
    looks = [[1.0, 0], [0, 1]]
    for order, expected in ((1, [1]), (-1, [2])):
        tracker = Following(MotionTracker())
        step(tracker, 80, 100, embeddings=looks[::order])
        assert step(tracker, 90, embeddings=looks[:1])[0] == expected


def test_a_track_keeps_the_class_that_it_mostly_had():
    tracker = Following(MotionTracker())
    steps = [step(tracker, 0, labels=[label]) for label in (2, 2, 2, 1, 2, 1)]
    assert steps == [([1], [2])] * 6


@pytest.mark.parametrize(("fps", "expected"), [(30, 1), (3, 2)])
def test_patience_is_in_seconds(fps, expected):
    tracker = Following(MotionTracker(patience=1.0))
    for columns in [[0]] * 3 + [[]] * 5:
        step(tracker, *columns, elapsed=1 / fps)
    assert step(tracker, 0, elapsed=1 / fps)[0] == [expected]


def test_its_state_stays_bounded_and_ids_stay_distinct():
    rng, tracker = np.random.default_rng(0), Following(MotionTracker(patience=0.5))
    for _ in range(200):
        ids, _ = step(tracker, *rng.integers(0, 580, rng.integers(6)))
        assert len(set(ids)) == len(ids) and len(tracker.state.rows) <= 30


@pytest.mark.parametrize(("direction", "pixels"), [("forward", 200), ("backward", -200)])
def test_flow_carries_tracks_across_a_jump(direction, pixels):
    jump = Flow(np.full((40, 600, 2), (pixels, 0), np.float32), direction)
    for flow, expected in ((None, [3, 4]), (jump, [2, 1])):
        tracker = Following(MotionTracker())
        for _ in range(3):
            step(tracker, 0, 60)
        assert step(tracker, 260, 200, flow=flow)[0] == expected


def test_a_long_gap_between_frames_moves_the_prediction_further():
    tracker = Following(MotionTracker())
    for x in range(0, 40, 8):
        step(tracker, x, elapsed=0.1)
    assert step(tracker, 40, 112, elapsed=1.0)[0] == [2, 1]


def test_the_class_settles_what_motion_cannot():
    for labels, expected in (([1, 2], [1]), ([2, 1], [2])):
        tracker = Following(MotionTracker())
        step(tracker, 80, 100, labels=labels)
        assert step(tracker, 90, labels=[1])[0] == expected


def test_a_track_is_sought_where_its_scene_flow_leads():
    for depth, ids in ((10, [1, 2]), (25, [2, 1])):
        tracker = Following(MotionTracker())
        step(tracker, 90, positions=[[0.0, 0, 10]])
        tracker.expected = {1: np.array([0.0, 0, depth])}
        assert step(tracker, 80, 100, positions=[[0.0, 0, 10], [0, 0, 25]])[0] == ids


@pytest.mark.parametrize(("coat", "expected"), [((30, 30, 160), [1]), ((140, 45, 25), [2])])
def test_colours_settle_what_motion_cannot(coat, expected):
    tracker = MotionTracker(colour_weight=1.0)
    state = tracker.new_state()
    for coats in ({80: (40, 40, 200), 100: (160, 50, 30)}, {90: coat}):
        image, instances = np.zeros((40, 200, 3), np.uint8), np.zeros((40, 200), np.int32)
        for number, (x, colour) in enumerate(coats.items(), 1):
            image[10:30, x : x + 20], instances[10:30, x : x + 20] = colour, number
        things = InstanceData(labels=np.zeros(len(coats), int), scores=np.ones(len(coats)))
        ids = tracker.update(state, Frame(image), Segmentation(instances, instances, things))
    assert ids.tolist() == expected


def test_colours_are_taken_by_thirds_of_a_thing():
    instances, image = np.zeros((90, 50), np.int32), np.zeros((90, 50, 3), np.uint8)
    instances[:, :10], instances[:, 20:30] = 1, 3  # the second thing has no pixel
    image[:30, 20:] = 255
    found = colours(image, Runs.of(instances), 3)
    assert found[0] @ found[0] == pytest.approx(1) and np.isfinite(found).all()
    assert found[0] @ found[2] == pytest.approx(2 / 3, abs=0.01)
    assert colours(image, Runs.of(0 * instances), 0).shape == (0, found.shape[1])
