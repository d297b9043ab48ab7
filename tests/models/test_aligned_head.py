"""`street`'s head, its optimiser and its mixture of data sets."""

import numpy as np
import pytest
import torch
from mmengine.structures import InstanceData
from support import models, trees

from mmgvps.checkpoints.configs import load_config
from mmgvps.datasets.mixture import Mixture
from mmgvps.engine.muon import MuonAdamW, orthogonalise
from mmgvps.errors import InputError
from mmgvps.io.classes import load_classes
from mmgvps.models.heads.alignment import align
from mmgvps.models.losses.dice import PixelLoss
from mmgvps.registry import MODELS
from mmgvps.structures.panoptic import BLANK

pytestmark = pytest.mark.usefixtures("scope")


def head_and_pyramid():
    head = MODELS.build(load_config("gvps_street.py").model).head
    sides = [(32, 16, 32), (64, 8, 16), (64, 4, 8), (64, 2, 4)]
    return head, [torch.randn(1, *side) for side in sides]


def samples(labels):
    clip = models.clip() | {"label_space": load_classes("cityscapes")}
    return models.batch(clip, labels=labels)["data_samples"]


def test_alignment_by_hand():
    points = torch.tensor([[5.0, 5], [15, 5], [25, 5], [70, 5]])
    boxes = torch.tensor([[[0.0, 0, 16, 10], [10, 0, 30, 10], [10, 0, 26, 10], [0, 0, 20, 10]]])
    things = InstanceData(
        bboxes=torch.tensor([[0.0, 0, 20, 10], [10, 0, 30, 10]]),
        images=torch.tensor([0, 0]),
        labels=torch.tensor([0, 0]),
    )
    cells, quality = align(torch.zeros(1, 4, 1), boxes, points, things, 3)
    # The second cell is in both, and fits the second. The last fits the first, but lies outside.
    assert [cells[0, 0], *cells[1, :2]] == [0, 1, 2]
    assert quality.flatten().tolist() == pytest.approx([0.8, 0, 0, 1, 0.8**6, 0])


def test_the_head_learns_things_stuff_and_what_is_blank():
    head, pyramid = head_and_pyramid()
    labels = np.zeros((64, 128))
    labels[:20], labels[56:] = 10, BLANK
    labels[16:44, 12:52], labels[20:48, 80:92] = 256 + 13, 512 + 11
    optimiser, batch = MuonAdamW(head.parameters(), lr=1e-2), samples(labels)
    for _ in range(120):
        sum(head.loss(pyramid, batch).values()).backward()
        optimiser.step()
        head.zero_grad()
    with torch.no_grad():
        found = head.decode(head.propose(pyramid), (64, 128))
    tracks = [1 if label == 2 else 2 for label in found.things.labels]
    segments = found.segments(head.label_space, tracks, (64, 128)).dense()
    assert sorted(found.things.labels) == [0, 2]
    assert np.mean(segments == np.where(labels == BLANK, 255, labels)) > 0.97


def test_a_false_thing_costs_less_on_void_and_nothing_on_a_crowd():
    head, pyramid = head_and_pyramid()
    losses = {
        label: head.loss(pyramid, samples(np.full((64, 128), label)))
        for label in (0, BLANK, 255, 13)
    }
    costs = torch.stack([each["loss_class"] for each in losses.values()])
    assert (costs / costs[0]).tolist() == pytest.approx([1, 1, 0.3, 0])
    sum(losses[255].values()).backward()
    assert all(
        weight.grad is not None and weight.grad.isfinite().all() for weight in head.parameters()
    )


def test_balance_weighs_rare_classes_more():
    targets = torch.eye(2)[[0] * 9 + [1]].T[None]
    logits = torch.tensor([[[9.0], [0]]]).expand(1, 2, 10)
    plain, even = (PixelLoss(balance)(logits, targets) for balance in (0, 1))
    assert even - plain == pytest.approx(9 * (0.5 - 0.1), rel=0.01)


@pytest.mark.parametrize("shape", [(2, 32, 96), (1, 80, 40)])
def test_orthogonalising_nears_the_polar_factor(shape):
    matrices = torch.randn(shape)
    u, _, v = torch.linalg.svd(matrices, full_matrices=False)
    inner = u.mT @ orthogonalise(matrices).float() @ v.mT
    assert (inner - torch.eye(inner.shape[1])).abs().max() < 0.35


def test_muon_is_torchs_for_convolutions_and_adamw_for_the_rest():
    if not hasattr(torch.optim, "Muon"):
        pytest.skip("needs torch 2.9")
    conv, bias = torch.randn(32, 48, 1, 1), torch.randn(32)
    ours, theirs = (
        [x.clone().requires_grad_() for x in (w, bias)] for w in (conv, conv[..., 0, 0])
    )
    options = {"lr": 0.1, "weight_decay": 0.05}
    optimisers = [
        MuonAdamW(ours, **options),
        torch.optim.Muon(theirs[:1], adjust_lr_fn="match_rms_adamw", **options),
        torch.optim.AdamW(theirs[1:], **options),
    ]
    for _ in range(3):
        for own, other in zip(ours, theirs, strict=True):
            other.grad = torch.randn_like(other)
            own.grad = other.grad.clone().view_as(own)
        for optimiser in optimisers:
            optimiser.step()
        optimisers[0].load_state_dict(optimisers[0].state_dict())
    assert torch.allclose(ours[0][..., 0, 0], theirs[0], atol=0.005) and ours[1].equal(theirs[1])
    assert (ours[0] - conv).abs().mean() > 0.03


def test_a_mixture_has_its_shares_and_its_blanks(tmp_path):
    trees.step(tmp_path / "many", (6, 6))
    trees.step(tmp_path / "few", (1,))
    labels = trees.step_png(*np.divmod(np.full(trees.SIZE, 19 * 256), 256))
    trees.save(next((tmp_path / "few/panoptic_maps/train").rglob("*.png")), labels)
    pipeline = [{"type": "LoadClip", "blank": [19], "keep_labels": True}]
    reader = {"type": "KittiStep", "split": "train"}
    datasets = [
        {"type": "VideoDataset", "reader": reader | {"root": tmp_path / name}, "pipeline": pipeline}
        for name in ("many", "few")
    ]
    mixture = Mixture(datasets, [3, 1])
    assert [(clip["truth"].values == BLANK).all() for clip in mixture] == [False] * 12 + [True] * 4
    with pytest.raises(InputError, match="shares"):
        Mixture(datasets, [1])


def test_frames_with_a_rare_thing_come_more_often(tmp_path):
    trees.step(tmp_path, (8,))
    for number, path in enumerate(sorted((tmp_path / "panoptic_maps/train").rglob("*.png"))):
        trees.save(
            path,
            trees.step_png(np.full(trees.SIZE, 13 if number else 11), np.ones(trees.SIZE, int)),
        )
    reader = {"type": "KittiStep", "split": "train", "root": tmp_path}
    mixture = Mixture([{"type": "VideoDataset", "reader": reader, "pipeline": []}], [1], rare=0.5)
    assert [clip["position"] for clip in mixture] == [0, *range(8)]  # by the root of 4
