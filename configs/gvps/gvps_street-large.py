# `street-large`: `street`, guided by a frozen DINOv2. It learns from cached tokens.
_base_ = "gvps_street_mixture.py"

load_from = "street"
skip_weights = ["backbone.guide"]
vit = "vit_small_patch14_dinov2.lvd142m"
steps = 10_000

model = dict(
    backbone=dict(
        type="GuidedBackbone", colour=dict(frozen=True), vit=dict(name=vit), norm=dict(type="BN")
    ),
    head=dict(calibration=(2.2, 1.45), test_cfg=dict(score_thr=0.25)),
)
load, window, *spoiling = _base_.train_pipeline
train_pipeline = [
    load,
    dict(type="LoadTokens", name=vit, cache="data/tokens"),
    dict(window, scales=(0.75, 1.3), close_up=0.1),
    *spoiling,
]
datasets = [dict(dataset, pipeline=train_pipeline) for dataset in _base_.datasets]
train_dataloader = dict(dataset=dict(datasets=datasets, shares=[0.85, 0.15], rare=0.25))

train_cfg = dict(max_iters=steps, val_interval=steps)
optim_wrapper = dict(optimizer=dict(lr=1.8e-3))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=100),
    dict(type="PolyLR", power=1.0, by_epoch=False, begin=1500),
]
