"""The weights of Panoptic FCN's detectron2 checkpoints, under our names."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from mmgvps.errors import InputError
from mmgvps.structures.label_space import LabelSpace

_RESNET, _FPN = "backbone.colour.0", "backbone.colour.1"
_TOWERS = {"position": "position_branch", "kernel": "kernel_branch", "encode": "encoder"}
_UNIT = {"": "conv", ".dcnv2": "conv", ".offset_mask_conv": "conv.offsets"}
_UNIT |= {".norm": "norms.0", ".dcnv2.norm": "norms.0"}
# From a module's name there to its name here. The functions get the pattern's groups.
_MODULES: dict[str, Callable[..., str]] = {
    r"backbone.bottom_up.stem.conv1(.norm)?": lambda norm: f"{_RESNET}.{'bn' if norm else 'conv'}1",
    r"backbone.bottom_up.res(\d).(\d+).conv(\d)(.norm)?": lambda k, i, n, norm: (
        f"{_RESNET}.layer{int(k) - 1}.{i}.{'bn' if norm else 'conv'}{n}"
    ),
    r"backbone.bottom_up.res(\d).0.shortcut(.norm)?": lambda k, norm: (
        f"{_RESNET}.layer{int(k) - 1}.0.downsample.{int(bool(norm))}"
    ),
    r"backbone.fpn_lateral(\d)": lambda k: f"{_FPN}.lateral_convs.{int(k) - 2}.conv",
    r"backbone.(?:fpn_output|top_block.p)(\d)": lambda k: f"{_FPN}.fpn_convs.{int(k) - 2}.conv",
    r"semantic_fpn.p(\d).([024])(.norm)?": lambda k, i, norm: (
        f"head.encoder.scales.{int(k) - 2}.{int(i) // 2}.{_UNIT[norm or '']}"
    ),
    r"\w+.(position|kernel|encode)_head.\w+_head_head_(\d)(.*)": lambda tower, n, part: (
        f"head.{_TOWERS[tower]}.tower.{int(n) - 1}.{_UNIT.get(part, part)}"
    ),
    r"kernel_head.out_conv": lambda: "head.kernel_branch.out",
    r"(thing|stuff)_generator.embed_extractor": lambda kind: f"head.kernel_branch.embed_{kind}",
}


def _rename(key: str) -> str:
    module, _, field = key.rpartition(".")
    for pattern, name in _MODULES.items():
        if match := re.fullmatch(pattern, module):
            return f"{name(*match.groups())}.{field}"
    return key


def _regions(theirs: Tensor, space: LabelSpace, handicap: float) -> Tensor:
    """The rows of the stuff output in our order, in which every class has one."""
    if len(theirs) == len(space):  # all classes by rising id, as for Cityscapes
        return theirs[space.ids[:-1].argsort().argsort().tolist()]
    if len(theirs) != 1 + len(space) - space.num_things:
        raise InputError(f"has {len(theirs)} stuff outputs, which does not suit the {space}")
    # Row 0 is "any thing". Our first thing takes that part. The other things follow it at a
    # distance, so they never win, yet are near enough for fine-tuning to raise them.
    others = theirs[:1].expand(space.num_things - 1, *theirs.shape[1:]) - handicap
    return torch.cat([theirs[:1], others, theirs[1:]])


def convert(theirs: Mapping[str, Any], model: Any) -> dict[str, Tensor]:
    """Rename every tensor. One that is unknown keeps its name, and so fails to load."""
    preprocessor = model.data_preprocessor
    if preprocessor.to_rgb or (preprocessor.std != 1).any():
        raise InputError("expects unscaled BGR: convert it with a panoptic-fcn-d2 config")
    ours = {_rename(key): value for key, value in theirs.items()}
    if len(ours) < len(theirs) or not all(isinstance(value, Tensor) for value in ours.values()):
        raise InputError("is not a checkpoint of Panoptic FCN")
    for field, handicap in (("weight", 0.0), ("bias", 6.0)):
        centres, regions = (f"position_head.out_{kind}.{field}" for kind in ("inst", "sem"))
        if centres in ours and regions in ours:
            rows = [ours.pop(centres), _regions(ours.pop(regions), model.label_space, handicap)]
            ours[f"head.position_branch.out.{field}"] = torch.cat(rows)
    ours |= {
        key: value.flatten(1) for key, value in ours.items() if re.search(r"embed_.*weight", key)
    }
    return ours | {k: v for k, v in model.state_dict().items() if k.endswith("num_batches_tracked")}
