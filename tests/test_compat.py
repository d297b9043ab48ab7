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
