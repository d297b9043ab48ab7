"""Making a stored recipe safe to build.

mmengine imports and calls whatever a config names, and many registered classes open the paths that
they are given. So a stored recipe may name only the inference parts below, and may hold text only
where that text is a choice among fixed words.
"""

import re
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from mmgvps.checkpoints.files import Recipe
from mmgvps.errors import InputError
from mmgvps.hosts.tracked import detector_config
from mmgvps.structures.label_space import LabelSpace

_SCOPES = ("mmgvps", "mmdet", "mmseg", "mmengine")
# By registry, the modules whose classes only compute.
_KNOWN = {
    "MODELS": r"""
        mmgvps\.models\..* | mmgvps\.hosts\.tracked | torch\.nn\..* | mmcv\.cnn\.bricks\..*
        | mmcv\.ops\.(deform_conv|modulated_deform_conv|multi_scale_deform_attn)
        | mm(det|seg)\.models\.(backbones|necks)\.(?!timm_backbone|vpd).*
        | mmdet\.models\.(layers|losses|seg_heads)\..*
        | mmdet\.models\.detectors\.(maskformer|mask2former|panoptic_fpn)
        | mmdet\.models\.dense_heads\.(maskformer|mask2former|rpn)_head
        | mmdet\.models\.roi_heads\.(standard_roi_head|roi_extractors\..*)
        | mmdet\.models\.roi_heads\.(bbox_heads\.convfc_bbox_head|mask_heads\.fcn_mask_head)
    """,
    "TRANSFORMS": r"mmgvps\.datasets\.(loading|resizing|augment|packing)",
    "TASK_UTILS": r"""
        mmgvps\.geometry\.(flow|stereo) | mmdet\.models\.task_modules\.(coders|prior_generators)\..*
    """,
}
_TASK_UTILS = ("estimator", "anchor_generator", "bbox_coder")  # the keys that hold one
# mmdet looks these up without a registry, and NMS even with `eval`.
_UNREGISTERED = {"nms": ("nms", "soft_nms"), "roi_layer": ("RoIAlign",)}
_UNUSED = ("init_cfg", "pretrained", "train_cfg", "classes")  # the model hands `classes` down
_CHOICES = re.compile(
    "name|frozen|float32|depth_stats|stuff_pooling|preset|direction|mode|reduction|style|arch"
    "|add_extra_convs|block|position|postfix|padding|padding_mode|order|method|eps_mode"
)


def sanitised(recipe: Recipe) -> Recipe:
    """The recipe without what only training reads, and with every name tied to its registry."""
    model = dict(recipe["model"])
    classes = LabelSpace.from_records(model["classes"]).to_records()
    if "detector" in model:
        detector = detector_config(model["detector"], model.pop("base", None)).to_dict()
        model["detector"] = detector | {"data_preprocessor": None}
    return {
        "format": recipe["format"],
        "model": _clean(model, "model", "MODELS", "mmgvps") | {"classes": classes},
        "pipeline": _clean(recipe["pipeline"], "pipeline", "TRANSFORMS", "mmgvps"),
    }


def _refuse(what: str) -> InputError:
    return InputError(f"{what}. If you trust the file, give its config with it as the checkpoint")


def _clean(value: Any, key: str, registry: str, scope: str) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_clean(item, key, registry, scope) for item in value)
    if isinstance(value, str) and not (_CHOICES.fullmatch(key) and re.fullmatch(r"[\w.]*", value)):
        raise _refuse(f"has {key}={value!r}, but a stored model may not name files")
    if not isinstance(value, Mapping):
        return value
    registry = "TASK_UTILS" if key in _TASK_UTILS else registry
    scope, cleaned = value.get("_scope_", scope), {}
    if scope not in _SCOPES:
        raise _refuse(f"names the package {scope!r}, which is outside OpenMMLab")
    if "_scope_" in value:
        cleaned["_scope_"] = scope
    if value.get("type") in _UNREGISTERED.get(key, ()):
        cleaned["type"] = value["type"]
    elif "type" in value:
        cleaned["type"], scope = _look_up(str(value["type"]), registry, scope, key)
    for inner, item in value.items():
        if inner not in cleaned and inner not in _UNUSED:
            cleaned[inner] = _clean(item, inner, registry, scope)
    return cleaned


def _look_up(name: str, registry: str, scope: str, key: str) -> tuple[str, str]:
    """A name that means the same part in every scope, and the scope of that part's own parts."""
    prefix, _, bare = name.rpartition(".")
    if (prefix or scope) in _SCOPES and key not in _UNREGISTERED:
        for owner in (prefix or scope, "mmengine"):
            node = getattr(import_module(f"{owner}.registry"), registry)
            node.import_from_location()
            if part := node.module_dict.get(bare):  # `get` would import what it does not find
                if re.fullmatch(_KNOWN[registry], part.__module__, re.VERBOSE):
                    return (bare, scope) if owner == "mmengine" else (f"{owner}.{bare}", owner)
                break
    raise _refuse(f"names {name}, which is not among the parts that a stored model may build")
