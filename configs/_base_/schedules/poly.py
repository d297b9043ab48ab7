# Panoptic FCN's schedule, for training from ImageNet. The decay ends with `train_cfg.max_iters`.
_base_ = "paper.py"

optim_wrapper = dict(optimizer=dict(lr=0.01))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.001, by_epoch=False, end=1000),
    dict(type="PolyLR", power=0.9, by_epoch=False),
]
