import numpy as np
import pytest
import torch
from mmengine.structures import InstanceData
from support import models, oracles
from torchvision.ops import deform_conv2d

from mmgvps.benchmark import literal
from mmgvps.checkpoints.configs import load_config
from mmgvps.models.heads import candidates, decoding, targets
from mmgvps.models.heads.levels import box_terms
from mmgvps.models.heads.settings import Settings
from mmgvps.models.layers.towers import DeformableConv, with_coordinates
from mmgvps.models.losses.dice import DepthAwareDiceLoss
from mmgvps.models.losses.identity import IdentityLoss
from mmgvps.registry import MODELS

pytestmark = pytest.mark.usefixtures("scope")


def proposals(things, features, class_scores):
    return dict(things.items(), features=features, class_scores=class_scores)


def test_gaussian_radius():
    sides = torch.tensor([[3, 3], [8, 8], [16, 16], [4, 12], [32, 16.0]])
    assert targets.gaussian_radius(sides).tolist() == [0, 2, 4, 1, 5]


def test_box_positions_are_distinct_and_near_the_centre():
    cells, exists = targets.cells_near(
        torch.tensor([[5, 4], [0, 0]]), torch.tensor([2.0, 0]), (9, 12), 7
    )
    assert len(set(cells[0].tolist())) == 7 and exists[0].all()
    assert (cells[0] % 12 - 5).abs().max() <= 2 and (cells[0] // 12 - 4).abs().max() <= 2
    assert sorted(cells[1][exists[1]].tolist()) == [0, 1, 12, 13]


@pytest.mark.parametrize(
    ("omega", "depth", "expected"),
    [
        (3, [10, 10, 255, 10], 0.609756),
        (0, [10, 10, 255, 10], 0.2),
        (3, [10, 10, 0, 10], 0.2),
        (3, [0, 0, 255, 10], 0.2),
        (3, [10, 0, 255, 10], 0.609756),
    ],
)
def test_depth_aware_dice_by_hand(omega, depth, expected):
    logits, truth = torch.tensor([[[30.0, 30, 30, -30]]]), torch.tensor([[1.0, 1, 0, 0]])
    loss = DepthAwareDiceLoss(omega, loss_weight=1)(logits, truth, torch.tensor(depth).float())
    assert loss.item() == pytest.approx(expected, abs=1e-6)


def test_batched_losses_equal_the_plain_ones():
    model = models.tiny(
        head__loss_pixel=None,
        head__stuff_pooling="map",
        head__loss_position__loss_weight=1.0,
        head__loss_mask__omega=0,
        head__size_ranges=[(1, 16), (8, 32), (16, 999)],
    )
    for parameter in model.head.kernel_branch.parameters():
        torch.nn.init.normal_(parameter, std=0.2)
    data = model.data_preprocessor(models.batch(models.clip(), models.clip(seed=1)))
    with torch.no_grad():
        pyramid = model.backbone(data["inputs"])
        losses = model.head.loss(pyramid, data["data_samples"])
        expected = oracles.head_losses(model.head, *model.head(pyramid), data["data_samples"])
    for name, value in expected.items():
        assert losses[name].item() == pytest.approx(value.item(), rel=1e-4), name


def test_the_box_loss_is_five_times_one_minus_iou_squared():
    head = models.tiny().head

    def same_box(features, level):
        """From (2, 2) to (4, 3), in cells."""
        y, x = torch.meshgrid(*(torch.arange(n) + 0.5 for n in features.shape[2:]), indexing="ij")
        return torch.stack([3 - x, 2.5 - y, 0 * x + np.log(2), 0 * y])[None]

    head.box_branch.forward = same_box
    labels = np.zeros((64, 128))
    labels[16:32, 16:32] = 256 + 13  # on P3 alone, where the box above covers half of it
    samples = models.batch(models.clip(), labels=labels)["data_samples"]
    pyramid = [torch.randn(1, 32, 16 >> i, 32 >> i) for i in range(4)]
    assert head.loss(pyramid, samples)["loss_box"].item() == pytest.approx(5 * (1 - 0.5**2))


def test_deformable_convolution_equals_torchvisions():
    conv, features = DeformableConv(4, 6, bias=True), torch.randn(2, 4, 7, 9) * 3
    conv.to(memory_format=torch.channels_last)
    offsets = conv.offsets(features)
    expected = deform_conv2d(
        features, offsets[:, :18], conv.weight, conv.bias, padding=1, mask=offsets[:, 18:].sigmoid()
    )
    torch.testing.assert_close(conv(features), expected, atol=1e-4, rtol=1e-4)


def test_rows_come_before_columns():
    assert with_coordinates(torch.zeros(1, 1, 2, 3))[0, 1:, 1].tolist() == [[1, 1, 1], [-1, 0, 1]]


def test_peaks_are_smoothed_local_maxima():
    heat = torch.zeros(2, 4, 5)
    heat[1, 2, 3], heat[1, 2, 2] = 0.9, 0.45
    for per_class in (True, False):
        settings = Settings(nms_per_class=per_class)
        scores, labels, cells = candidates.find_peaks(heat.logit(), 3, settings)
        assert (labels[0], cells[0], len(scores)) == (1, 13, 100)
        assert scores.tolist() == pytest.approx([(0.9 + 1.35 / 9) / 2] + [0] * 99)


def test_kernel_fusion_by_hand():
    angles = torch.tensor([0.0, 0.2, 0.4, 0.0, 1.5])  # 2 is near 1, which 0 owns, so 2 vanishes
    kernels = torch.stack([angles.cos(), angles.sin()], 1)
    things = InstanceData(
        kernels=kernels, labels=torch.tensor([0, 0, 0, 1, 0]), rows=torch.arange(5)
    )
    fused = candidates.fuse_kernels(things, 0.97)
    assert fused.rows.tolist() == [0, 3, 4]
    torch.testing.assert_close(
        fused.kernels, torch.stack([kernels[:2].mean(0), kernels[3], kernels[4]])
    )


def test_nms_keeps_the_best_box_of_each_class():
    things = InstanceData(
        bboxes=torch.tensor([[0, 0, 10, 10], [1, 0, 11, 10], [0, 0, 10, 10], [20, 0, 30, 10.0]]),
        labels=torch.tensor([0, 0, 1, 0]),
        scores=torch.tensor([0.5, 0.75, 0.25, 0.125]),
    )
    assert candidates.select_things(things, Settings()).scores.tolist() == [0.75, 0.25]
    assert len(candidates.select_things(things, Settings(nms_per_class=False))) == 1


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("boxes", [True, False])
def test_masks_in_boxes_equal_whole_masks(seed, boxes):
    torch.manual_seed(seed)
    smooth = torch.nn.functional.interpolate(torch.randn(1, 13, 4, 6), (16, 24), mode="bicubic")[0]
    features, class_scores = smooth[:8], smooth[8:]
    things = InstanceData(
        kernels=torch.randn(20, 8), labels=torch.randint(2, (20,)), scores=torch.rand(20)
    )
    if boxes:
        corners = torch.rand(20, 2) * torch.tensor([110, 70]) - 15
        things.bboxes = torch.cat([corners, corners + torch.rand(20, 2) * 40], 1)
    settings = Settings(stuff_area=150, mask_thr=0.5 if seed % 2 else 0.3)
    arguments = (proposals(things, features, class_scores), (61, 93), 2, settings)
    found, expected = decoding.segment(*arguments), literal.merge(*arguments)
    assert len(found.things) == expected.instances.max() > 0
    assert np.array_equal(found.instances, expected.instances)
    assert np.array_equal(found.classes, expected.classes)


@pytest.mark.parametrize(
    ("claim_thr", "expected"), [(None, [1, 1, 2, 0, 0, 0]), (0.1, [1, 2, 2, 2, 0, 0])]
)
def test_the_likeliest_thing_claims_a_pixel(claim_thr, expected):
    chances = torch.tensor([[0.9, 0.6, 0.01, 0.01, 0.01, 0.01], [0.01, 0.9, 0.9, 0.2, 0.2, 0.05]])
    on_thing = torch.tensor([1.0, 1, 1, 1, 0, 1])
    maps = torch.cat([chances.logit(), torch.stack([on_thing, 1 - on_thing])])
    features, class_scores = maps.repeat_interleave(3, 1)[:, None].chunk(2)
    things = InstanceData(
        kernels=torch.eye(2), labels=torch.tensor([0, 0]), scores=torch.tensor([0.9, 0.5])
    )
    settings = Settings(claim_thr=claim_thr, max_overlap=0.7)
    found = decoding.segment(proposals(things, features, class_scores), (4, 72), 1, settings)
    assert found.instances[0, 6::12].tolist() == expected


def test_box_terms_by_hand():
    weights, box = torch.tensor([1.0, 2, 3, 4, 5]), torch.tensor([10.0, 0, 30, 8])
    across, down = box_terms(weights, box, torch.tensor([10.0, 20, 25]), torch.tensor([8.0]))
    assert (across.tolist(), down.tolist()) == ([1 - 2 + 4, 1, 1 + 1 + 1], [3 + 5])


def test_masks_are_trained_on_what_inference_computes():
    """The logits at the training's points equal the decoding's, box terms and all."""
    head = MODELS.build(load_config("gvps_mobile_few-stills.py").model).head
    labels = np.zeros((64, 128))
    labels[:40, 30:70] = 256 + 13  # at the edge, where the batch's image before must not count
    clip = models.clip() | {"label_space": head.label_space}
    features, batch = torch.rand(3, 48, 16, 32), models.batch(clip, clip, clip, labels=labels)
    truth = targets.make_targets(batch["data_samples"], features, 19)
    kernels, boxes = torch.randn(1, 53) / 4, torch.tensor([[28.0, 1, 73, 42]])
    pairs = InstanceData(rows=torch.tensor([1]), kernels=kernels[None], bboxes=boxes[None])
    pairs.weights = torch.ones(1, 1)
    torch.manual_seed(1)
    ((logits, wanted, *_),) = head.masks(pairs, features, truth)
    torch.manual_seed(1)
    x, y = targets.pixels_around(truth.things.bboxes[:1], 24, (64, 128))

    things = InstanceData(kernels=kernels, bboxes=boxes)
    (patch,) = decoding.window_logits(things, features[1], np.array([[0, 0, 32, 16]]))
    _, pixels = decoding.enlarge_mask(patch, [0, 0], (16, 32), (64, 128), -1e9, 0)
    np.testing.assert_allclose(logits[:, 0], pixels[y, x], atol=0.03)
    assert np.array_equal(wanted, labels[y, x] > 0) and 0.2 < wanted.mean() < 0.5


def test_filling_takes_small_stuff_but_never_a_missed_thing():
    scores = torch.tensor([[0.0, 0, 9, 0], [5, 5, 1, 1], [0, 0, 2, 2], [0, 0, 0, 9]])
    scores = scores.repeat_interleave(torch.tensor([4, 4, 4, 1]), 1)[:, None]
    none = InstanceData(
        kernels=torch.zeros(0, 1), labels=torch.zeros(0).long(), scores=torch.zeros(0)
    )
    for fill, expected in ((False, [1, 4, 4]), (True, [1, 4, 1])):
        settings = Settings(stuff_area=32, fill=fill)
        found = decoding.segment(proposals(none, scores[:1], scores), (4, 52), 1, settings)
        assert found.classes[0, [0, 40, 51]].tolist() == expected


def test_stuff_that_is_nowhere_sure_is_filled():
    scores = torch.tensor([[9.0, 1, 0], [0, 1.5, 0], [0, 0, 9]]).repeat_interleave(4, 1)[:, None]
    none = InstanceData(
        kernels=torch.zeros(0, 1), labels=torch.zeros(0).long(), scores=torch.zeros(0)
    )
    for chance, expected in ((0, [0, 1, 2]), (0.8, [0, 0, 2])):
        settings = Settings(stuff_area=32, stuff_chance=chance, fill=True)
        found = decoding.segment(proposals(none, scores[:1], scores), (4, 48), 0, settings)
        assert found.classes[0, [0, 24, 47]].tolist() == expected


def test_the_identity_loss_pairs_an_object_with_its_earlier_view():
    def second_view(embeddings, video=0, tracks=(1, 2)):
        loss = IdentityLoss(2, loss_weight=1)
        loss(torch.eye(2), torch.tensor([0, 0]), torch.tensor([1, 2]))
        return loss(embeddings, torch.tensor([video] * 2), torch.tensor(tracks)).item()

    assert second_view(torch.eye(2)) == pytest.approx(0.0101, abs=1e-3)  # 1.5 exp(-5)
    assert second_view(torch.eye(2).flip(0)) == pytest.approx(12.5, abs=0.02)
    assert second_view(torch.eye(2).flip(0), video=1) == 0
    assert second_view(torch.eye(2).flip(0), tracks=(0, 0)) == 0


@pytest.mark.parametrize(
    "segments",
    [(256 + 13, 256 + 11), (256 + 13, 65 * 256 + 13), (2**31 + 13, 2**31 + 269)],
    ids=["one track, two classes", "tracks 64 apart", "COCO ids from 2^23"],
)
def test_the_identity_loss_keeps_objects_apart(segments):
    loss, videos = IdentityLoss(2, loss_weight=1), torch.zeros(4).long()
    twice, looks = torch.tensor(segments).repeat(2), torch.eye(2).repeat(2, 1)  # on two levels
    loss(looks, videos, twice)
    assert loss(looks, videos, twice).item() == pytest.approx(0.0101, abs=1e-3)
    assert loss(looks.flip(1), videos, twice).item() == pytest.approx(12.5, abs=0.02)
    assert loss(looks, videos + 2039, twice).item() == 0  # another video in the same row


def test_the_identity_memory_forgets_what_it_saw_longest_ago():
    loss = IdentityLoss(2, slots=(1, 2))
    for segments in ([1, 2], [1], [3]):
        loss(
            torch.ones(len(segments), 2), torch.zeros(len(segments)).long(), torch.tensor(segments)
        )
    assert sorted(loss.keys[0, :, 1].tolist()) == [1, 3]


@pytest.mark.parametrize(
    ("options", "kept"), [({}, 2), ({"support": 0.6}, 1), ({"thing_area": 99}, 1)]
)
def test_a_thing_needs_its_area_and_the_semantic_maps_support(options, kept):
    row = torch.tensor([1.0] * 8 + [-1] * 4 + [1] * 4)  # one large mask, and one small on stuff
    on_thing = (torch.arange(16) < 8).float()
    things = InstanceData(
        kernels=torch.ones(2, 1), labels=torch.tensor([0, 0]), scores=torch.tensor([0.9, 0.8])
    )
    things.bboxes = torch.tensor([[0.0, 0, 32, 4], [48, 0, 64, 4]])
    maps = (9 * row.view(1, 1, 16), torch.stack([on_thing, 1 - on_thing])[:, None])
    found = decoding.segment(proposals(things, *maps), (4, 64), 1, Settings(**options))
    assert len(found.things) == kept and found.instances[0, 5] == 1
