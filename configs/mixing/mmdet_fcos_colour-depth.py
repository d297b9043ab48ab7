# Our colour-and-depth backbone under mmdet's FCOS head.
_base_ = "../_base_/datasets/host_coco.py"

model = dict(
    type="SingleStageDetector",
    data_preprocessor=dict(type="DetDataPreprocessor", mean=[115], std=[58], pad_size_divisor=32),
    backbone=dict(
        type="mmgvps.ColourDepthBackbone",
        colour=_base_.resnet,
        depth=dict(_base_.resnet, in_channels=1),
        fpn=_base_.fpn,
    ),
    bbox_head=dict(
        type="FCOSHead",
        num_classes=len(_base_.things),
        in_channels=32,
        feat_channels=32,
        stacked_convs=2,
        norm_cfg=dict(type="GN", num_groups=8),
        strides=[4, 8, 16, 32],
        regress_ranges=[(-1, 24), (24, 48), (48, 96), (96, 1e8)],
        norm_on_bbox=True,
        loss_bbox=dict(type="GIoULoss"),
    ),
    test_cfg=dict(nms_pre=500, score_thr=0.05, nms=dict(iou_threshold=0.5), max_per_img=100),
)

load = [*_base_.load, dict(type="mmgvps.AppendDepth", folder=f"{_base_.data_root}/depth")]
train_dataloader = dict(dataset=dict(dataset=dict(pipeline=[*load, _base_.flip, _base_.pack])))
val_dataloader = dict(dataset=dict(dataset=dict(pipeline=[*load, _base_.pack])))
test_dataloader = val_dataloader
