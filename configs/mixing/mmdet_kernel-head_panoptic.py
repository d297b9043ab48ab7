# The same detector with stuff labels, which make its results panoptic.
_base_ = "mmdet_kernel-head_instances.py"

model = dict(
    bbox_head=dict(classes="synthetic", loss_pixel=dict(type="PixelLoss", loss_weight=2.0)),
    test_cfg=dict(score_thr=0.2, stuff_area=32),
)

load = [*_base_.load[:2], dict(type="LoadAnnotations", with_mask=True, with_seg=True)]
train_dataloader = dict(dataset=dict(dataset=dict(pipeline=[*load, _base_.flip, _base_.pack])))
val_dataloader = dict(dataset=dict(dataset=dict(pipeline=[*load, _base_.pack])))
test_dataloader = val_dataloader
val_evaluator = [_base_.val_evaluator, dict(type="mmgvps.PQMetric", classes="synthetic")]
test_evaluator = val_evaluator
