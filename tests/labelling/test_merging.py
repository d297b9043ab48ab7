"""Hand-worked merges. The classes are rider, bicycle and car, then road and sky."""

import numpy as np

from mmgvps.labelling import merging
from mmgvps.labelling.masks import SoftMask
from mmgvps.structures.box import Box

RIDER, BICYCLE, CAR, ROAD, SKY, VOID = range(6)
RULES = merging.Rules()


def thing(x1, y1, x2, y2, label=CAR, score=1.0):
    box = Box(np.array([x1, y1, x2, y2], float), label, score)
    return box, SoftMask(np.s_[y1:y2, x1:x2], np.full((y2 - y1, x2 - x1), 5.0))


def chances(*regions):
    classes = np.full((40, 60), ROAD)
    for x1, y1, x2, y2, label in regions:
        classes[y1:y2, x1:x2] = label
    return np.eye(5, dtype=np.float32)[classes]


def test_what_stands_lower_is_in_front_unless_it_would_hide_the_other():
    near, far, within = thing(0, 5, 30, 30), thing(20, 0, 50, 20), thing(2, 8, 8, 14)
    instances = merging.paint([near, far, within], chances((0, 0, 50, 30, CAR)))
    assert instances[10, [25, 40, 5, 55]].tolist() == [1, 2, 3, 0]


def test_the_decoder_parts_a_rider_from_the_bicycle():
    things = [thing(0, 0, 10, 25, RIDER), thing(0, 10, 10, 30, BICYCLE)]
    instances = merging.paint(things, chances((0, 0, 10, 20, RIDER), (0, 20, 10, 30, BICYCLE)))
    assert instances[[5, 15, 22, 28], 5].tolist() == [1, 1, 2, 2]


def test_a_detection_needs_the_decoders_support_and_comes_once():
    seen = chances((0, 0, 20, 20, RIDER))
    twin, on_road = thing(0, 0, 20, 18, score=0.8), thing(30, 0, 50, 20, score=0.99)
    ((box, _),) = merging.confirmed([twin, thing(0, 0, 20, 20, score=0.9), on_road], seen, 3, RULES)
    assert (box.label, round(box.score, 3)) == (RIDER, 0.9)


def test_a_region_that_the_detector_missed_is_a_thing_if_sam_agrees():
    seen, known = chances((0, 0, 20, 20, CAR), (30, 10, 50, 30, CAR)), [thing(0, 0, 20, 20)]

    def found(sign):
        def segment(box):
            mask = thing(*box.corners.astype(int))[1]
            return SoftMask(mask.window, sign * mask.logits)

        return [b.corners.tolist() for b, _ in merging.overlooked(known, seen, 3, RULES, segment)]

    assert found(1) == [[30, 10, 50, 30]] and found(-1) == []


def test_doubt_and_unclaimed_things_are_void():
    seen = chances((0, 0, 10, 10, CAR), (20, 0, 30, 10, SKY))
    seen[20, 20] = [0.2, 0.1, 0.1, 0.35, 0.25]
    free = np.ones((40, 60), bool)
    classes = merging.stuff_map(seen, 3, free, RULES)
    assert [classes[5, 5], classes[5, 25], classes[20, 20], classes[30, 30]] == [
        VOID,
        SKY,
        VOID,
        ROAD,
    ]
    seen[:10, 20:30] = [0, 0, 0, 0.45, 0.55]
    assert merging.stuff_map(seen, 3, free, RULES)[5, 25] == VOID


def test_a_bonnet_has_no_holes_and_does_not_float():
    chance = np.zeros((40, 60))
    chance[30:], chance[35:37, 20:40], chance[:18] = 1, 0, 1
    assert np.array_equal(merging.bonnet(chance), np.indices((40, 60))[0] >= 30)


def test_a_rider_needs_a_two_wheeler():
    names = {"person": CAR, "rider": RIDER, "bicycle": BICYCLE, "motorcycle": BICYCLE}
    for below, label in ((BICYCLE, RIDER), (ROAD, CAR)):
        seen = chances((0, 0, 10, 20, RIDER), (0, 20, 10, 30, below))
        assert merging.seated(thing(0, 0, 10, 20, RIDER), seen, names)[0].label == label
