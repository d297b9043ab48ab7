"""Lets mmdet and mmseg run on mmcv-lite, which has no compiled ops.

Both import `mmcv._ext` at the top. Where it is absent, a stand-in serves NMS, RoI align, the
focal loss and deformable attention from torch, and raises for any other op. A compiled mmcv is left
untouched.
"""

import importlib.machinery
import importlib.util
import sys
import types
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import mmcv
import torch
import torchvision
from torch import Tensor
from torch.autograd.functional import vjp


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
        pool = partial(_roi_align, rois=rois, **settings)
        result.copy_(vjp(pool, torch.zeros_like(result), gradient)[1])

    @staticmethod
    def sigmoid_focal_loss_forward(*tensors: Tensor, **settings: Any) -> None:
        *inputs, output = tensors
        output.copy_(_focal_loss(*inputs, **settings))

    @staticmethod
    def sigmoid_focal_loss_backward(*tensors: Tensor, **settings: Any) -> None:
        logits, labels, weights, result = tensors
        loss = partial(_focal_loss, labels=labels, weights=weights, **settings)
        result.copy_(vjp(loss, logits, torch.ones_like(logits))[1])

    @staticmethod
    def ms_deform_attn_forward(
        values: Tensor, shapes: Tensor, _starts: Tensor, *where: Tensor, im2col_step: int
    ) -> Tensor:
        return _attend(shapes, values, *where)

    @staticmethod
    def ms_deform_attn_backward(*tensors: Tensor, im2col_step: int) -> None:
        values, shapes, _, locations, weights, gradient, *results = tensors
        _, gradients = vjp(partial(_attend, shapes), (values, locations, weights), gradient)
        for result, each in zip(results, gradients, strict=True):
            result.copy_(each)


def _attend(shapes: Tensor, values: Tensor, *where: Tensor) -> Tensor:
    from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch

    return multi_scale_deformable_attn_pytorch(values, shapes, *where)


def _focal_loss(logits: Tensor, labels: Tensor, weights: Tensor, **settings: float) -> Tensor:
    """`labels` [N] are columns of `logits` [N, C], or C for background."""
    wanted = torch.nn.functional.one_hot(labels, logits.shape[1] + 1)[:, :-1].to(logits)
    loss = torchvision.ops.sigmoid_focal_loss(logits, wanted, **settings)
    return loss * weights[labels, None] if len(weights) else loss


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
    exact = torch.promote_types(features.dtype, torch.float32)  # it has no bfloat16
    pooled = torchvision.ops.roi_align(features.to(exact), rois.to(exact), size, **settings)
    return pooled.to(features.dtype)


def install() -> None:
    """Register the stand-in, unless `mmcv._ext` exists."""
    name = "mmcv._ext"
    if importlib.util.find_spec(name) is not None:
        return
    stand_in = mmcv._ext = sys.modules[name] = _StandIn(name)
    stand_in.__spec__ = importlib.machinery.ModuleSpec(name, loader=None)
