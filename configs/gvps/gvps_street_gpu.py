# A further stage of `street`, for a GPU with 16 cores. It also learns DINOv2's tokens,
# and sees more near and rare things.
_base_ = "gvps_street_mixture.py"

load_from = "street"
skip_weights = ["loss_imitation"]
vit = dict(name="vit_small_patch14_dinov2.lvd142m")
steps = 8000

model = dict(
    backbone=dict(colour=dict(frozen=["conv_stem", "bn1"])),
    head=dict(loss_identity=dict(slots=(16381, 64))),
    loss_imitation=dict(type="ImitationLoss", in_channels=192, vit=vit, loss_weight=3.0),
)
load, window, *spoiling = _base_.train_pipeline
odds = dict(person=4, rider=1, bicycle=1.5, motorcycle=1.5, bus=0.5, truck=0.5)
train_pipeline = [
    load,
    dict(window, size=(384, 704), scales=(0.7, 1.5), close_up=0.12),
    dict(type="PasteThings", odds=odds, most=2, scales=(0.6, 1.4), memory=600, tall=0.7),
    *spoiling,
]
datasets = [dict(dataset, pipeline=train_pipeline) for dataset in _base_.datasets]
train_dataloader = dict(
    batch_size=32,
    num_workers=12,
    pin_memory=True,
    collate_fn=dict(type="mmgvps.parcel_collate"),
    dataset=dict(datasets=datasets, shares=[0.86, 0.14], rare=0.25),
)
val_cfg = val_dataloader = val_evaluator = None

train_cfg = dict(max_iters=steps)
optim_wrapper = dict(optimizer=dict(lr=3e-3, fused=True))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=100),
    dict(type="PolyLR", power=1.0, by_epoch=False, begin=steps // 3),
]
custom_hooks = [*_base_.custom_hooks, dict(type="CompileParts")]
env_cfg = dict(cudnn_benchmark=True)
default_hooks = dict(checkpoint=dict(interval=1000))
