from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import models
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from mmgvps import CONFIGS
from mmgvps.checkpoints.configs import load_config
from mmgvps.errors import InputError
from mmgvps.models.necks.gated_fusion import GatedFusion
from mmgvps.models.necks.temporal_fusion import TemporalFusion
from mmgvps.models.segmentors.gvps import GVPS
from mmgvps.registry import MODELS

pytestmark = pytest.mark.usefixtures("scope")
EAGER = {
    "head__test_cfg": {"score_thr": 0.001, "centre_thr": 0.001, "mask_thr": 0.3, "max_things": 8}
}
EVERYTHING = {"score_thr": 0, "centre_thr": 0, "support": 0, "thing_area": 1, "max_things": 1}
STREET_OPTIONS = {
    "head__type": "StreetHead",
    "head__kernel_branch__type": "StreetKernelBranch",
    "head__fine_branch": {"type": "FineBranch"},
    "head__mask_points": 8,
    "head__kernel_branch__box_terms": True,
    "head__kernel_branch__identity_channels": 8,
    "head__loss_identity": {"type": "IdentityLoss"},
    "head__test_cfg__fill": True,
}


def learn(model, batch):
    losses = model(**model.data_preprocessor(batch, True), mode="loss")
    total = model.parse_losses(losses)[0]
    total.backward()
    assert total.isfinite()
    learning = {name: p.grad for name, p in model.named_parameters() if p.requires_grad}
    assert [
        name for name, grad in learning.items() if grad is None or not grad.isfinite().all()
    ] == []
    return losses


def predict(model, **options):
    with torch.no_grad():
        batches = (models.batch(models.clip(i, **options), training=False) for i in (0, 1))
        return [model.eval().test_step(batch)[0] for batch in batches]


OURS = [p for p in CONFIGS.glob("[!_]*/*.py") if not p.name.startswith(("mmdet_", "mmseg_"))]


def test_the_model_index_lists_every_config():
    from modelindex import load

    listed = {model.config for model in load(str(CONFIGS.parent / "model-index.yml")).models}
    assert listed == {str(p.relative_to(CONFIGS.parent)) for p in CONFIGS.glob("[!_]*/*.py")}


@pytest.mark.parametrize("path", sorted(OURS), ids=lambda path: path.stem)
def test_every_config_trains_and_predicts(path, random_vit):
    config = load_config(path).model
    if config.classes.endswith(".json"):  # the file comes with the data
        config.classes = "cityscapes"
    model = MODELS.build(config)
    clips = (models.clip(0), models.clip(1, "forward"))
    learn(model, models.batch(*(clip | {"label_space": model.label_space} for clip in clips)))
    if isinstance(model, GVPS):  # untrained, so its masks and scores are made to pass
        model.head.settings = replace(model.head.settings, **EVERYTHING)
        if hasattr(model.head, "kernel_branch"):
            torch.nn.init.constant_(model.head.kernel_branch.embed_thing.bias, 1.0)
        else:
            torch.nn.init.constant_(model.head.things.bias, 0.0)
    elif hasattr(model, "roi_head"):
        model.roi_head.bbox_head.fc_cls.bias.data[1] = 100
        model.roi_head.mask_head.conv_logits.bias.data[:] = 10
    else:
        model.panoptic_fusion_head.test_cfg.update(object_mask_thr=0, iou_thr=0, filter_low_score=0)
        model.panoptic_head.cls_embed.bias.data[1] = 100
    result = predict(model, size=(50, 70))[1]
    assert result.prediction.shape == (50, 70)
    assert (
        {thing.track for thing in result.prediction.objects()}
        == set(result.pred_instances.instances_id.tolist())
        != set()
    )


@pytest.mark.parametrize(
    "overrides",
    [
        {"neck": None},
        {"head__box_branch": None, "head__loss_pixel": None},
        {"backbone__depth": None, "data_preprocessor__depth_stats": None},
        {"previous_gradient": True, "head__position_branch__deformable": True},
        {"backbone__colour__type": "mmseg.ResNetV1c"},
    ],
    ids=lambda overrides: next(iter(overrides)),
)
def test_parts_switch_by_config(overrides):
    model = models.tiny(**overrides, **EAGER)
    losses = learn(model, models.batch(models.clip(), models.clip(0)))
    assert ("loss_box" in losses) == ("head__box_branch" not in overrides)
    first, _ = predict(model)
    assert (
        first.pred_instances.instances_id.tolist()
        == list(range(1, len(first.pred_instances) + 1))
        != []
    )


@pytest.mark.parametrize("fill", [0, 255, 256 + 13, "speck"])
@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("config", [models.TINY, "gvps_street.py"])
def test_bare_crops_give_every_parameter_a_gradient(fill, half, config):
    model = MODELS.build(load_config(config).model)
    clip = models.clip() | {"label_space": model.label_space}
    labels = np.full((64, 128), 255 if fill == "speck" else fill)
    if fill == "speck":
        labels[0, :2] = 256 + 11
    with torch.autocast("cpu", torch.bfloat16, enabled=half):
        learn(model, models.batch(clip, labels=labels))


@pytest.mark.parametrize("is_thing", [0, 1])
def test_only_things_or_only_stuff(is_thing):
    model = models.tiny(classes=[{"id": 13, "name": "car", "isthing": is_thing}], **EAGER)
    clip = models.clip() | {"label_space": model.label_space}
    learn(model, models.batch(clip, labels=np.full((64, 128), 256 * is_thing + 13)))
    assert 13 in predict(model)[1].prediction.values % 256


@pytest.mark.parametrize("logit", [-20, 20])
def test_extreme_half_precision_logits_stay_finite(logit):
    model = models.tiny()
    torch.nn.init.constant_(model.head.position_branch.out.bias, logit)
    torch.nn.init.constant_(model.head.kernel_branch.embed_thing.bias, logit)
    with torch.autocast("cpu", torch.bfloat16):
        learn(model, models.batch(models.clip()))
        assert predict(model)[1].prediction.shape == (64, 128)


class OneDevice(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        assert {tensor.device.type for tensor in tensors} <= {"cpu"}, func
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    "overrides",
    [{"head__position_branch__deformable": True}, {"head__box_branch": None}, STREET_OPTIONS],
)
def test_no_tensor_is_made_on_the_default_device(overrides):
    model = models.tiny(**EAGER, **overrides)
    training = models.batch(models.clip(0), models.clip(1, "forward"))
    testing = [models.batch(models.clip(i), training=False) for i in (0, 1)]
    with torch.device("meta"), OneDevice():
        learn(model, training)
        with torch.no_grad():
            assert all(len(model.eval().test_step(batch)[0].pred_instances) for batch in testing)


def test_frames_out_of_order_are_an_error():
    model = models.tiny().eval()
    predict(model)
    with pytest.raises(InputError, match="frame 1 of video v arrived out of order"):
        model.test_step(models.batch(models.clip(1), training=False))


@pytest.mark.parametrize("config", ["gvps_v5_tiny_synthetic.py", "gvps_gated_tiny_synthetic.py"])
def test_the_cached_summary_equals_encoding_both_frames(config):
    model = MODELS.build(load_config(config).model).eval()
    pyramids = []
    model.neck.register_forward_hook(lambda module, inputs, output: pyramids.append(output[0]))
    predict(model)
    with torch.no_grad():
        for position in (0, 1):
            model(**model.data_preprocessor(models.batch(models.clip(position))), mode="loss")
    torch.testing.assert_close(pyramids[:2], pyramids[2:], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("direction", "pixels"), [("forward", 8.0), ("backward", -8.0)])
def test_fusion_follows_section_4_2(direction, pixels):
    neck = TemporalFusion(4)
    pyramid = [torch.randn(1, 4, 8 >> i, 16 >> i) for i in range(3)]
    previous, flow = torch.randn(1, 4, 8, 16), torch.zeros(1, 2, 32, 64)
    flow[:, 0] = pixels
    fused, _ = neck(pyramid, previous, flow, direction)

    now = (
        sum(p.repeat_interleave(2**i, 2).repeat_interleave(2**i, 3) for i, p in enumerate(pyramid))
        / 3
    )
    moved = F.pad(previous[..., :-2], (2, 0))
    z = torch.cat([moved * (moved * now).sum(1).sigmoid(), now], 1)
    u = F.leaky_relu(neck.spatial_in(z), 0.1)
    u = neck.spatial(torch.cat([F.max_pool2d(u, 3, 2, 1), F.avg_pool2d(u, 3, 2, 1)], 1))
    spatial = F.interpolate(u, scale_factor=2, mode="bilinear")
    out = neck.gate(spatial).sigmoid() * F.leaky_relu(neck.temporal(z), 0.1)
    out = out + neck.offset_out(F.leaky_relu(neck.offset_in(spatial), 0.1))
    expected = tuple(p + F.adaptive_max_pool2d(out, p.shape[2:]) for p in pyramid)
    torch.testing.assert_close(fused, expected, atol=1e-4, rtol=1e-4)


def test_gated_fusion_starts_by_leaning_toward_each_levels_warped_past():
    past, now = ([torch.randn(1, 4, 16 >> i, 32 >> i) for i in range(5)] for _ in range(2))
    neck, flow = GatedFusion(4), torch.zeros(1, 2, 64, 128)
    flow[:, 0] = -32
    fused, _ = neck(now, neck.summarise(past), flow, "backward")
    moved = [F.pad(level[..., : -(8 >> i)], (8 >> i, 0)) for i, level in enumerate(past[:4])]
    expected = [a.lerp(b, 1 / (1 + np.e)) for a, b in zip(now, moved, strict=False)]
    torch.testing.assert_close(list(fused), [*expected, now[4]])


def test_the_resnet_50_panoptic_fcn_has_its_published_size():
    config = load_config("depth_r50_cityscapes.py").model
    config.backbone.depth = config.data_preprocessor.depth_stats = None
    values = MODELS.build(config).state_dict()
    assert (
        sum(value.numel() for key, value in values.items() if "num_batches" not in key)
        == 38_510_124
    )


def test_a_trackers_loss_is_trained_and_its_features_reach_it():
    model, seen = models.tiny(**EAGER), []
    tracker, update = model.tracker, model.tracker.update
    tracker.describe = lambda pyramid: {"first": pyramid[0]}
    tracker.loss = lambda pyramid, samples: {"loss_mine": pyramid[0].mean()}
    tracker.update = lambda *arguments: seen.append(arguments) or update(*arguments)
    assert "loss_mine" in learn(model, models.batch(models.clip()))
    predict(model)
    _, frame, found = seen[1]
    assert found.features["first"].shape == (1, 32, 16, 32)
    assert frame.image.shape == (64, 128, 3) and frame.flow and frame.depth.any()
