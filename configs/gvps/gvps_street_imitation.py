# The second stage of the shipped `street`. It also learns DINOv2's tokens, and sees more near and
# rare things.
_base_ = "gvps_street_mixture.py"

load_from = "work_dirs/gvps_street_mixture/iter_16000.pth"
skip_weights = ["loss_imitation"]
steps = 12_000

model = dict(
    loss_imitation=dict(type="ImitationLoss", in_channels=192, channels=384, loss_weight=4.0)
)
load, window, *spoiling = _base_.train_pipeline
odds = dict(person=5, rider=1, bicycle=1.5, motorcycle=1.5, bus=0.5, truck=0.5)
train_pipeline = [
    load,
    dict(
        type="LoadTokens",
        name="vit_small_patch14_dinov2.lvd142m",
        cache="data/tokens",
        channels=384,
    ),
    dict(window, scales=(0.65, 1.45), close_up=0.15),
    dict(type="PasteThings", odds=odds, most=2, scales=(0.6, 1.4), memory=600, tall=0.7),
    *spoiling,
]
datasets = [dict(dataset, pipeline=train_pipeline) for dataset in _base_.datasets]
train_dataloader = dict(dataset=dict(datasets=datasets, shares=[0.8, 0.2], rare=0.25))

train_cfg = dict(max_iters=steps)
optim_wrapper = dict(optimizer=dict(lr=1.8e-3))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=100),
    dict(type="PolyLR", power=1.0, by_epoch=False, begin=steps // 3),
]
