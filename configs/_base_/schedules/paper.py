# Section 5.2. The paper states no warm-up or clipping; these are Panoptic FCN's.
train_cfg = dict(type="ResumableLoop", max_iters=60_000, val_interval=1000)
val_cfg = dict()
test_cfg = dict()
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="SGD", lr=5e-4, momentum=0.9, weight_decay=1e-4),
    paramwise_cfg=dict(norm_decay_mult=0.0),
    clip_grad=dict(type="value", clip_value=5.0),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.001, by_epoch=False, end=1000),
    dict(type="StepLR", step_size=1000, gamma=0.9, by_epoch=False),
]
