"""Checkpoints are written here to the names and shapes of Panoptic FCN's modules."""

import pytest
import torch
from support import trees

from mmgvps import CONFIGS
from mmgvps.engine import checkpoints
from mmgvps.engine.publishing import publish
from mmgvps.errors import InputError

CITYSCAPES = "panoptic-fcn-d2_r50_cityscapes.py"


def released(things, stuff, kernel, star=False):
    """Each tensor is filled with its own number, and each output row counts up from that."""
    shapes = {}

    def conv(name, outputs, inputs, size, extras=("bias",)):
        shapes[f"{name}.weight"] = (outputs, inputs, size, size)
        shapes.update({f"{name}.{extra}": (outputs,) for extra in extras})

    group = ("norm.weight", "norm.bias")
    frozen = (*group, "norm.running_mean", "norm.running_var")
    conv("backbone.bottom_up.stem.conv1", 64, 3, 7, frozen)
    inputs = 64
    for k, blocks in zip(range(2, 6), (3, 4, 6, 3), strict=True):
        width = 16 << k
        conv(f"backbone.bottom_up.res{k}.0.shortcut", 4 * width, inputs, 1, frozen)
        for i in range(blocks):
            sizes = [(width, inputs, 1), (width, width, 3), (4 * width, width, 1)]
            for n, size in enumerate(sizes, 1):
                conv(f"backbone.bottom_up.res{k}.{i}.conv{n}", *size, frozen)
            inputs = 4 * width
        conv(f"backbone.fpn_lateral{k}", 256, inputs, 1)
        conv(f"backbone.fpn_output{k}", 256, 256, 3)
    for name in ("backbone.top_block.p6", "backbone.top_block.p7", "kernel_head.out_conv"):
        conv(name, 256, 256, 3)
    for unit in ("p2.0", "p3.0", "p4.0", "p4.2", "p5.0", "p5.2", "p5.4"):
        conv(f"semantic_fpn.{unit}", 256, 256, 3, group)
    for n in (1, 2, 3):
        conv(f"position_head.position_head.position_head_head_{n}.offset_mask_conv", 27, 256, 3)
        conv(f"position_head.position_head.position_head_head_{n}.dcnv2", 256, 256, 3, group)
        conv(f"kernel_head.kernel_head.kernel_head_head_{n}", 256, 256 + 2 * (n == 1), 3, group)
        name, inputs = (
            f"feature_encoder.encode_head.encode_head_head_{n}",
            258 if n == 1 else kernel,
        )
        conv(name + ".dcnv2" * star, kernel, inputs, 3)
        if star:
            conv(f"{name}.offset_mask_conv", 27, inputs, 3)
    conv("position_head.out_inst", things, 256, 3)
    conv("position_head.out_sem", stuff, 256, 3)
    for kind in ("thing", "stuff"):
        conv(f"{kind}_generator.embed_extractor", kernel, 256, 1)
    weights = {k: torch.tensor(float(i)).expand(s) for i, (k, s) in enumerate(shapes.items())}
    weights["position_head.out_sem.bias"] = 1000.0 + torch.arange(stuff)
    return weights


def converted(folder, config, weights):
    torch.save({"model": weights, "iteration": 1}, folder / "model_final.pth")
    publish(str(config), str(folder / "model_final.pth"), folder / "ours.safetensors", True)
    return checkpoints.read_checkpoint(folder / "ours.safetensors")[0]["state_dict"]


def test_cityscapes_weights_all_arrive_with_things_first(tmp_path):
    theirs = released(8, 19, 256)
    assert sum(map(torch.numel, theirs.values())) == 38_510_124
    ours = converted(tmp_path, CITYSCAPES, theirs)
    assert (ours["head.position_branch.out.bias"][8:] - 1000).tolist() == [
        *range(11, 19),
        *range(11),
    ]
    for there, here in {
        "backbone.bottom_up.res4.5.conv2.norm.bias": "backbone.colour.0.layer3.5.bn2.bias",
        "backbone.top_block.p7.weight": "backbone.colour.1.fpn_convs.5.conv.weight",
        "semantic_fpn.p5.2.norm.weight": "head.encoder.scales.3.1.norms.0.weight",
        "stuff_generator.embed_extractor.weight": "head.kernel_branch.embed_stuff.weight",
    }.items():
        assert torch.equal(ours[here].flatten().float(), theirs[there].flatten())


@pytest.mark.parametrize(("star", "size"), [(False, 37_105_751), (True, 38_943_950)])
def test_coco_weights_keep_their_one_region_for_all_things(tmp_path, star, size):
    theirs = released(80, 54, 256 if star else 64, star)
    assert sum(map(torch.numel, theirs.values())) == size
    text = f"""
_base_ = "{CONFIGS}/gvps/panoptic-fcn-d2_r50_coco.py"
model = dict(classes=[dict(id=i, name=str(i), isthing=i < 80) for i in range(133)])
model["head"] = dict(kernel_channels=256, encoder=dict(deformable=True)) if {star} else dict()
"""
    ours = converted(tmp_path, trees.save(tmp_path / "coco.py", text), theirs)
    regions = ours["head.position_branch.out.bias"][80:].tolist()
    assert regions == [1000] + [-1e4] * 79 + list(range(1001, 1054))


@pytest.mark.parametrize(
    ("config", "change", "cause"),
    [
        (CITYSCAPES, {"extra.weight": torch.ones(1)}, "has no place for extra.weight"),
        (CITYSCAPES, {"kernel_head.out_conv.bias": None}, "lacks head.kernel_branch.out.bias"),
        (CITYSCAPES, {"position_head.out_sem.bias": torch.ones(54)}, "54 stuff outputs"),
        ("gvps_tiny_synthetic.py", {}, "unscaled BGR"),
    ],
)
def test_a_tensor_that_is_not_accounted_for_is_refused(tmp_path, config, change, cause):
    theirs = {k: v for k, v in (released(8, 19, 256) | change).items() if v is not None}
    with pytest.raises(InputError, match=f"model_final.pth: .*{cause}"):
        converted(tmp_path, config, theirs)
    assert not (tmp_path / "ours.safetensors").exists()
