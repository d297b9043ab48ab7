# Panoptic FCN as its detectron2 checkpoints need it: Caffe's ResNet on unscaled BGR.
_base_ = "panoptic-fcn_r50_cityscapes.py"

model = dict(
    data_preprocessor=dict(to_rgb=False, std=(1.0, 1.0, 1.0)),
    backbone=dict(
        colour=dict(
            _delete_=True,
            type="mmdet.ResNet",
            depth=50,
            style="caffe",
            frozen_stages=1,
            norm_cfg=dict(type="BN", requires_grad=False),
        )
    ),
)
