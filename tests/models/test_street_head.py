"""What `StreetHead` adds to the paper's head."""

import numpy as np
import pytest
import torch
from mmengine.structures import InstanceData
from support import models

from mmgvps.checkpoints.configs import load_config
from mmgvps.errors import InputError
from mmgvps.models.heads import criterion, targets
from mmgvps.registry import MODELS

pytestmark = pytest.mark.usefixtures("scope")


def head_of(config="gvps_mobile_few-stills.py", **changes):
    settings = load_config(config).model.head
    settings.merge(changes)
    return MODELS.build(dict(settings, classes="cityscapes"))


def pyramid(channels=64, levels=5):
    return [torch.randn(1, channels, 16 >> i or 1, 32 >> i) for i in range(levels)]


def truth_of(head, labels):
    clip = models.clip() | {"label_space": head.label_space}
    samples = models.batch(clip, labels=labels)["data_samples"]
    return targets.make_targets(samples, torch.zeros(1, 1, 16, 32), 19)


def test_a_small_thing_has_a_peak_of_three_cells_on_the_fine_level():
    head, labels = head_of(), np.zeros((64, 128))
    labels[8:16, 16:24] = (
        256 + 13
    )  # the cells 2 and 3 down and 4 and 5 across; its centre is on 3, 5
    *coarse, fine = criterion.assign(head(pyramid()).things, truth_of(head, labels), 7)[0]
    assert not any(heat.any() for heat in coarse)
    assert fine[0, 2, 3, 5] == 1 and fine[0, 2].nonzero()[[0, -1]].tolist() == [[2, 4], [4, 6]]


def test_a_mask_is_not_trained_on_void():
    head, labels = head_of(), np.full((64, 128), 255)
    labels[20:40, 30:70] = 256 + 13
    pairs = InstanceData(rows=torch.tensor([0]), kernels=torch.ones(1, 1, 48))
    pairs.weights = torch.ones(1, 1)
    ((logits, wanted, *_),) = head.masks(pairs, torch.ones(1, 48, 16, 32), truth_of(head, labels))
    assert torch.equal(logits[:, 0] > 0, wanted > 0) and 0 < wanted.mean() < 1


def test_only_its_proposals_have_embeddings():
    assert head_of().eval().propose(pyramid())["embeddings"].shape == (500, 32)
    assert "embeddings" not in head_of("gvps_mobile_stills.py").eval().propose(pyramid())


def test_the_coarsest_levels_are_smoothed_more_widely():
    levels = head_of().eval()(pyramid()).things
    assert [level.window for level in levels] == [3, 3, 3, 5, 3]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"box_branch": None}, "need the box branch"),
        ({"mask_points": 0}, "box_terms needs"),
        ({"kernel_branch": {"identity_channels": 0}}, "loss_identity needs"),
    ],
)
def test_options_that_mean_nothing_together_are_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        head_of(**changes)
