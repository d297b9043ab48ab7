# Pre-training: the depth-aware Panoptic FCN on Cityscapes' stills, with Panoptic FCN's schedule.
_base_ = [
    "../_base_/models/gvps_r50.py",
    "../_base_/datasets/cityscapes.py",
    "../_base_/schedules/poly.py",
    "../_base_/runtime.py",
]

model = dict(neck=None, head=dict(box_branch=None))

train_pipeline = [
    dict(type="LoadClip", depth=True),
    dict(type="EstimateDepth", estimator=dict(type="SGBM")),
    dict(type="RandomWindow", size=(512, 1024), scales=(0.5, 2.0)),
    dict(type="PackClip", training=True),
]
train_dataloader = dict(batch_size=12, dataset=dict(pipeline=train_pipeline))
train_cfg = dict(max_iters=180_000, val_interval=5000)
optim_wrapper = dict(optimizer=dict(lr=0.02))
