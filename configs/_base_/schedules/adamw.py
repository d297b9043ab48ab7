# Short trainings of small models. The decay ends with `train_cfg.max_iters`.
train_cfg = dict(type="ResumableLoop", max_iters=3000, val_interval=500)
val_cfg = dict()
test_cfg = dict()
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=2e-3, weight_decay=0.05, fused=True),
    paramwise_cfg=dict(
        norm_decay_mult=0.0,
        bias_decay_mult=0.0,
        custom_keys={"colour.0": dict(lr_mult=0.4, decay_mult=0.2)},
    ),
    clip_grad=dict(max_norm=10.0),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=60),
    dict(type="PolyLR", power=0.9, by_epoch=False),
]
