# The network of the shipped `street`, with a short schedule for one data set of stills.
# gvps_street_mixture.py is the recipe of its weights.
_base_ = "gvps_mobile_stills.py"

# On a CPU, strided and 5x5 depthwise filters learn ten times slower than their arithmetic.
slow = [
    "2.0.dw_start",
    "2.0.dw_mid",
    "3.0.dw_mid",
    "3.1.dw_start",
    "3.1.dw_mid",
    "3.2.dw_mid",
    "3.3.dw_mid",
]
model = dict(
    data_preprocessor=dict(size_divisor=32),
    backbone=dict(
        colour=dict(
            name="mobilenetv4_conv_small.e2400_r224_in1k",
            frozen=["conv_stem", "bn1", "blocks.0", *(f"blocks.{name}.conv" for name in slow)],
            float32=[],
        ),
        fpn=dict(_delete_=True, type="TwoWayPyramid", norm=dict(type="BN")),
    ),
    head=dict(
        _delete_=True,
        type="AlignedKernelHead",
        in_channels=(32, 64),
        norm=dict(type="BN"),
        loss_box=dict(type="BoxLoss", loss_weight=3.0),
        loss_mask=dict(type="DepthAwareDiceLoss", entropy=1.0, loss_weight=2.0),
        loss_pixel=dict(type="PixelLoss", balance=0.25, loss_weight=2.0),
        loss_identity=dict(type="IdentityLoss"),
        calibration=(2.1, 1.8),
        persistence=dict(),
        test_cfg=dict(
            max_things=100,
            nms_iou=0.6,
            nms_per_class=False,
            box_margin=0.2,
            upsample_logits=True,
            claim_thr=0.3,
            score_thr=0.3,
            thing_area=40,
            stuff_area=384,
            stuff_chance=0.85,
            fill=True,
        ),
    ),
    tracker=dict(
        _delete_=True,
        type="MotionTracker",
        look_weight=0.4,
        neutral_look=0.7,
        colour_weight=1.0,
        patience=2.5,
    ),
)

train_pipeline = [
    dict(type="LoadClip"),
    dict(
        type="RandomWindow",
        size=(320, 448),
        scales=(0.6, 1.6),
        pixels=500_000,
        on_instance=0.75,
        balance=0.7,
    ),
    dict(type="ColourJitter", gain=0.3, gamma=0.3, tint=0.08, saturation=0.5),
    dict(type="CameraFaults", chance=0.15),
    dict(type="PackClip", training=True),
]
test_pipeline = _base_.test_pipeline
test_pipeline[1].update(min_pixels=440_000)
test_pipeline[2].estimator.update(reach=0.2, shrink=2)
test_pipeline[3].estimator.update(preset="ultrafast", coarser=1)
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader

train_cfg = dict(max_iters=12_000, val_interval=1000)
optim_wrapper = dict(type="Bf16OptimWrapper", optimizer=dict(type="MuonAdamW", lr=1e-3))
# The weights are averaged over the last tenth of the steps so far, and at most over 500.
average = dict(ema_type="MomentumAnnealingEMA", momentum=0.01, gamma=50, interval=5)
custom_hooks = [dict(type="EMAHook", update_buffers=True, **average)]
default_hooks = dict(checkpoint=dict(interval=1000))
