import math

import numpy as np
import pytest
import torch

from mmgvps.geometry.flow import DIS
from mmgvps.models.heads.persistence import Persistence
from mmgvps.models.heads.settings import Settings
from mmgvps.structures.flow import Flow
from mmgvps.structures.frame import Frame

STEADY = Persistence(
    map_weight=0.5, thing_weight=0.5, unseen=-2, unseen_weight=0.25, fade=1e9, change=1e9
)


def step(
    past, column, things, shift=0, grey=100, direction="backward", steady=STEADY, elapsed=None
):
    """A 62x125 frame whose class 1 scores 8 in one column of cells. `things` is logits by x."""
    scores = torch.zeros(2, 16, 32)
    scores[1, :, column] = 8
    proposals = {
        "class_scores": scores,
        "features": -scores,
        "scores": torch.tensor([*things.values()], dtype=torch.float32).sigmoid(),
        "labels": torch.zeros(len(things), dtype=torch.long),
        "bboxes": torch.tensor([[x, 10.0, x + 10, 30] for x in things]).view(-1, 4),
    }
    vectors = np.full((62, 125, 2), (shift if direction == "forward" else -shift, 0), np.float32)
    image = np.full((62, 125, 3), grey, np.uint8)
    found = steady(
        proposals, Frame(image, flow=Flow(vectors, direction), elapsed=elapsed), past, Settings()
    )
    assert torch.equal(found["features"], -found["class_scores"])
    logits = dict(
        zip(found["bboxes"][:, 0].tolist(), found["scores"].logit().tolist(), strict=True)
    )
    return {x: v for x, v in enumerate(found["class_scores"][1, 8].tolist()) if v}, logits


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_maps_and_things_follow_the_flow(direction):
    past = {}
    assert step(past, 10, {20: 3.0}) == ({10: 8}, pytest.approx({20: 3}, abs=1e-4))
    cells, logits = step(past, 20, {32: -1.0, 80: 2.0}, shift=12, direction=direction)
    assert cells == pytest.approx({13: 4, 20: 4})
    assert logits == pytest.approx({32: 1, 80: 1}, abs=1e-4)


def test_the_past_of_a_cell_counts_only_where_it_looks_the_same():
    past = {}
    step(past, 10, {})
    assert step(past, 20, {}, grey=250)[0] == pytest.approx({10: 0, 20: 8}, abs=1e-3)
    assert step(past, 1, {}, shift=16, grey=250)[0][1] == pytest.approx(8)  # it has come into view


def test_the_past_fades_with_time_and_brings_back_no_thing():
    past, steady = {}, Persistence(map_weight=1, fade=2, change=1e9)
    step(past, 10, {20: 9.0}, steady=steady)
    cells, logits = step(past, 20, {20: -6.0}, steady=steady, elapsed=2)
    assert cells[10] == pytest.approx(8 / math.e) and logits == {}


def test_a_past_that_shows_other_classes_is_dropped():
    past, steady = {}, Persistence()
    step(past, 8, {}, steady=steady)
    cells, logits = step(past, 20, {40: 0.0}, steady=steady)  # a quarter of the samples change
    assert cells == pytest.approx({8: 0, 20: 8}, abs=1e-6) and logits == pytest.approx(
        {40: 0}, abs=1e-6
    )


@pytest.mark.parametrize("shape", [(1, 1), (3, 700), (64, 64), (65, 129), (700, 5)])
def test_coarser_flow_takes_any_size(shape):
    first, second = np.random.randint(0, 255, (2, *shape, 3), np.uint8)
    assert DIS("ultrafast", coarser=1)(first, second).shape == (*shape, 2)
