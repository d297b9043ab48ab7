import pytest
import torch
import torchvision

pytestmark = pytest.mark.usefixtures("scope")


def test_nms_and_roi_align_work_without_compiled_mmcv():
    from mmcv.ops import nms, roi_align

    boxes = torch.tensor([[0, 0, 9, 9], [1, 0, 9, 9], [5, 5, 12, 12.0]])
    assert nms(boxes, torch.tensor([0.5, 0.9, 0.1]), 0.5)[1].tolist() == [1, 2]

    features, rois = (
        torch.randn(1, 2, 8, 8, requires_grad=True),
        torch.tensor([[0, 1, 2, 11, 13.0]]),
    )
    ours = roi_align(features, rois, (3, 2), 0.5, 0, "avg", True)
    expected = torchvision.ops.roi_align(features, rois, (3, 2), 0.5, 0, True)
    torch.testing.assert_close(ours, expected)
    gradients = (
        torch.autograd.grad(result.square().sum(), features) for result in (ours, expected)
    )
    torch.testing.assert_close(*gradients)


def test_any_other_op_says_what_to_install():
    import mmcv._ext
    from mmcv.ops import bbox_overlaps

    if hasattr(mmcv._ext, "__file__"):
        pytest.skip("mmcv is compiled here")
    with pytest.raises(NotImplementedError, match=r"bbox_overlaps.*compiled mmcv"):
        bbox_overlaps(torch.ones(1, 4), torch.ones(1, 4))


def test_the_focal_loss_that_mmdet_uses_on_cuda():
    from mmcv.ops.focal_loss import sigmoid_focal_loss
    from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss

    logits, labels = torch.randn(5, 3, requires_grad=True), torch.tensor([0, 3, 2, 3, 1])
    ours = sigmoid_focal_loss(logits, labels, 2.0, 0.25, None, "none")
    expected = py_sigmoid_focal_loss(logits, torch.eye(4)[labels, :3], reduction="none")
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), logits) for x in (ours, expected)))


def test_the_deformable_attention_that_mmcv_uses_on_cuda():
    from mmcv.ops import multi_scale_deform_attn as ops

    shapes, starts = torch.tensor([[2, 3]]), torch.tensor([0])
    sizes = [(1, 6, 2, 4), (1, 5, 2, 1, 3, 2), (1, 5, 2, 1, 3)]
    values, *where = inputs = [torch.rand(size, requires_grad=True) for size in sizes]
    ours = ops.MultiScaleDeformableAttnFunction.apply(values, shapes, starts, *where, 64)
    expected = ops.multi_scale_deformable_attn_pytorch(values, shapes, *where)
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), inputs) for x in (ours, expected)))
