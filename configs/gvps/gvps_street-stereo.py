# `street` with the paper's depth branch and temporal fusion. It learns from a
# labelled and prepared stereo drive, and from the stills, moved into pairs without depth.
_base_ = "gvps_street_mixture.py"

load_from = "street"
skip_weights = ["data_preprocessor", "backbone.depth", "neck"]
steps = 800

model = dict(
    data_preprocessor=dict(depth_stats=(32.0, 36.0)),
    backbone=dict(
        colour=dict(frozen=True),
        depth=dict(
            _delete_=True,
            type="TimmBackbone",
            name="mobilenetv3_small_100.lamb_in1k",
            in_channels=1,
        ),
        depth_fpn=dict(
            _base_.model.backbone.fpn,
            widths=(32, 48, 64),
            # It starts faint, so that it does not disturb what `street` knows.
            init_cfg=dict(type="Constant", layer="BatchNorm2d", val=0.1),
        ),
    ),
    neck=dict(_delete_=True, type="TemporalFusion", channels=64, zero_init=True),
    previous_gradient=False,
)
load, window, colours, faults, pack = _base_.train_pipeline
window.update(size=(384, 704), scales=(0.8, 1.4), close_up=0.1)
spoiling = [dict(type="DepthHoles"), colours, dict(type="SpoilCurrent", chance=0.3), faults, pack]
stills = [load, window, dict(type="MovedPair"), *spoiling]
drive = [dict(load, depth=True, flow=True, previous=True), window, *spoiling]
datasets = [
    *(dict(dataset, pipeline=stills) for dataset in _base_.datasets),
    dict(type="VideoDataset", reader=dict(_base_.reader, root="data/drive"), pipeline=drive),
]
train_dataloader = dict(batch_size=8, dataset=dict(datasets=datasets, shares=[0.6, 0.2, 0.2]))
val_cfg = val_dataloader = val_evaluator = None
test_pipeline = _base_.test_pipeline
test_pipeline[0].update(depth=True)
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))

train_cfg = dict(max_iters=steps)
new = dict(lr_mult=5.0)
optim_wrapper = dict(
    optimizer=dict(lr=2e-4), paramwise_cfg=dict(custom_keys={"backbone.depth": new, "neck": new})
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=30),
    dict(type="PolyLR", power=1.0, by_epoch=False, begin=steps // 3),
]
