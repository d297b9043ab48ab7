# Our kernel head and box branch in an mmdet detector: boxes and masks from COCO annotations.
_base_ = "../_base_/datasets/host_coco.py"

model = dict(
    type="SingleStageDetector",
    data_preprocessor=dict(type="DetDataPreprocessor", mean=[115], std=[58], pad_size_divisor=32),
    backbone=_base_.resnet,
    neck=_base_.fpn,
    bbox_head=dict(
        _base_.kernels,
        type="mmgvps.KernelInstanceHead",
        classes=[dict(id=i, name=name, isthing=1) for i, name in enumerate(_base_.things)],
        size_ranges=[(1, 64), (32, 128), (64, 1024)],
        box_branch=dict(type="BoxBranch", channels=32, depth=2, start_size=4.0),
        loss_box=dict(type="mmdet.IoULoss", mode="square", loss_weight=5.0),
    ),
    test_cfg=dict(score_thr=0.05),
)
val_evaluator = dict(metric=["bbox", "segm"])
test_evaluator = val_evaluator
