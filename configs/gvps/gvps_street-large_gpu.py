# A further stage of `street-large`, for a GPU, where DINOv2 sees each augmented crop.
_base_ = "gvps_street_gpu.py"

load_from = "street-large"
skip_weights = []
steps = 6000

model = dict(
    backbone=dict(type="GuidedBackbone", vit=_base_.vit, norm=dict(type="BN")),
    head=dict(calibration=(2.2, 1.45), test_cfg=dict(score_thr=0.25)),
    loss_imitation=None,
)
train_dataloader = dict(batch_size=16, num_workers=6)
train_cfg = dict(max_iters=steps)
optim_wrapper = dict(optimizer=dict(lr=2e-3))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=100),
    dict(type="PolyLR", power=1.0, by_epoch=False, begin=steps // 3),
]
