import pytest
import torch
from support import trees
from support.detectron2 import released

from mmgvps import CONFIGS
from mmgvps.checkpoints import files as checkpoints
from mmgvps.checkpoints.publishing import publish
from mmgvps.errors import InputError

CITYSCAPES = "panoptic-fcn-d2_r50_cityscapes.py"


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
    assert regions == [1000] + [994] * 79 + list(range(1001, 1054))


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
