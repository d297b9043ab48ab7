"""Lets mmdet and mmseg run on mmcv-lite, which has no compiled ops.

Both import `mmcv._ext` at the top. Where it is absent, a stand-in serves NMS and RoI align from
torchvision and raises for any other op. A compiled mmcv is left untouched.
"""

import importlib.machinery
import importlib.util
import sys
import types
from collections.abc import Callable
from typing import Any, NoReturn

import mmcv
import torch
import torchvision
from torch import Tensor


class _StandIn(types.ModuleType):
    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("__"):
            raise AttributeError(name)

        def missing(*args: Any, **kwargs: Any) -> NoReturn:
            raise NotImplementedError(
                f"the op {name!r} needs compiled mmcv: install mmcv in place of mmcv-lite"
            )

        return missing

    @staticmethod
    def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
        boxes = boxes + boxes.new_tensor([0, 0, offset, offset])
        return torchvision.ops.nms(boxes.float(), scores.float(), iou_threshold)

    @staticmethod
    def roi_align_forward(
        features: Tensor, rois: Tensor, output: Tensor, *argmax: Tensor, **settings: Any
    ) -> None:
        output.copy_(_roi_align(features, rois, **settings))

    @staticmethod
    def roi_align_backward(
        gradient: Tensor, rois: Tensor, _y: Tensor, _x: Tensor, result: Tensor, **settings: Any
    ) -> None:
        # RoI align is linear, so its gradient is the same at any input.
        features = torch.zeros_like(result, requires_grad=True)
        with torch.enable_grad():
            pooled = _roi_align(features, rois, **settings)
        result.copy_(torch.autograd.grad(pooled, features, gradient)[0])


def _roi_align(
    features: Tensor,
    rois: Tensor,
    aligned_height: int,
    aligned_width: int,
    pool_mode: int,
    **settings: Any,
) -> Tensor:
    if pool_mode != 1:
        raise NotImplementedError("RoI align with pool_mode='max' needs compiled mmcv")
    size = (aligned_height, aligned_width)
    return torchvision.ops.roi_align(features, rois.to(features.dtype), size, **settings)


def install() -> None:
    """Register the stand-in, unless `mmcv._ext` exists."""
    name = "mmcv._ext"
    if importlib.util.find_spec(name) is not None:
        return
    stand_in = mmcv._ext = sys.modules[name] = _StandIn(name)
    stand_in.__spec__ = importlib.machinery.ModuleSpec(name, loader=None)
