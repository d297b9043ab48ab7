# The shipped `synthetic` model: the complete method, tiny, on the synthetic street.
# It needs no download, and trains on a CPU.
_base_ = [
    "../_base_/models/gvps_r50.py",
    "../_base_/datasets/stereo_video.py",
    "../_base_/schedules/adamw.py",
    "../_base_/runtime.py",
]

encoder = dict(
    _delete_=True,
    type="mmdet.ResNet",
    depth=18,
    base_channels=16,
    stem_channels=16,
    norm_eval=False,
)
norm = dict(type="BN")
model = dict(
    classes="synthetic",
    data_preprocessor=dict(depth_stats=(15.0, 20.0), max_depth=100.0),
    backbone=dict(
        colour=encoder,
        depth=dict(encoder, in_channels=1, base_channels=8, stem_channels=8),
        fpn=dict(in_channels=[16, 32, 64, 128], out_channels=32, num_outs=4, norm_cfg=norm),
        depth_fpn=dict(
            type="mmdet.FPN",
            in_channels=[8, 16, 32, 64],
            out_channels=32,
            num_outs=4,
            norm_cfg=norm,
        ),
    ),
    neck=dict(channels=32, zero_init=True),
    previous_gradient=False,
    head=dict(
        in_channels=32,
        kernel_channels=32,
        size_ranges=[(1, 64), (32, 128), (64, 1024)],
        norm=dict(norm, _delete_=True),
        position_branch=dict(channels=32, depth=3, deformable=False, prior=0.02),
        kernel_branch=dict(channels=32, depth=2),
        box_branch=dict(channels=32, depth=2, start_size=4.0),
        encoder=dict(channels=32, depth=2, out_norm=True),
        loss_position=dict(loss_weight=2.0),
        loss_mask=dict(max_depth=100.0),
        loss_pixel=dict(type="PixelLoss", loss_weight=2.0),
        stuff_pooling="region",
        test_cfg=dict(stuff_area=32),
    ),
    tracker=dict(max_missed=10),
)

reader = dict(type="SyntheticStreet")
train_pipeline = [
    dict(type="LoadClip", depth=True, flow=True, previous=True),
    dict(type="EstimateDepth", estimator=dict(type="SGBM")),
    dict(type="EstimateFlow", estimator=dict(type="DIS")),
    dict(type="RandomWindow", size=(128, 256), scales=(0.85, 1.25)),
    dict(type="PackClip", training=True),
]
train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    persistent_workers=False,
    dataset=dict(reader=dict(reader, clips=120, frames=4), pipeline=train_pipeline),
)
val_dataloader = dict(num_workers=0, dataset=dict(reader=reader))
test_dataloader = dict(num_workers=0, dataset=dict(reader=dict(reader, split="test", clips=16)))

train_cfg = dict(max_iters=2000)
optim_wrapper = dict(
    optimizer=dict(lr=4e-3),
    paramwise_cfg=dict(_delete_=True, norm_decay_mult=0.0, bias_decay_mult=0.0),
)
