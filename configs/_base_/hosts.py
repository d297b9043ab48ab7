# What the configs for mmdet's and mmseg's scripts share: tiny parts, and a short schedule.
custom_imports = dict(imports=["mmgvps.registry"])

data_root = "data/synthetic_stills"  # rendered on first use
things = ("person", "car")
norm = dict(type="BN")
resnet = dict(type="mmdet.ResNet", depth=18, base_channels=16, stem_channels=16, norm_eval=False)
fpn = dict(
    type="mmdet.FPN", in_channels=[16, 32, 64, 128], out_channels=32, num_outs=4, norm_cfg=norm
)
kernels = dict(
    in_channels=32,
    kernel_channels=32,
    norm=norm,
    position_branch=dict(type="PositionBranch", channels=32, depth=2, prior=0.02),
    kernel_branch=dict(type="KernelBranch", channels=32, depth=2),
    encoder=dict(type="FeatureEncoder", channels=32, depth=2, out_norm=True),
    loss_position=dict(type="PositionLoss", loss_weight=2.0),
    loss_mask=dict(type="DepthAwareDiceLoss"),
    stuff_pooling="region",
)

train_cfg = dict(type="IterBasedTrainLoop", max_iters=400, val_interval=400)
val_cfg = dict()
test_cfg = dict()
optim_wrapper = dict(optimizer=dict(type="AdamW", lr=4e-3), clip_grad=dict(max_norm=10.0))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=30),
    dict(type="PolyLR", power=0.9, by_epoch=False),
]
default_hooks = dict(
    logger=dict(type="LoggerHook", log_metric_by_epoch=False),
    checkpoint=dict(type="CheckpointHook", by_epoch=False, interval=400),
)
log_processor = dict(by_epoch=False)
randomness = dict(seed=0)
