# The paper's head, small, with all that helps it on few stills.
_base_ = "gvps_mobile_stills.py"

model = dict(
    backbone=dict(colour=dict(frozen=["conv_stem", "bn1", "blocks.0", "blocks.1.0"])),
    head=dict(
        type="StreetHead",
        size_ranges=[(20, 64), (40, 128), (80, 256), (160, 4096)],
        kernel_branch=dict(
            type="StreetKernelBranch", coordinates=False, box_terms=True, identity_channels=32
        ),
        box_branch=dict(coordinates=False),
        encoder=dict(coordinates=False),
        fine_branch=dict(type="FineBranch", largest=32),
        mask_points=24,
        min_radius=1,
        loss_mask=dict(entropy=1.0),
        loss_identity=dict(type="IdentityLoss"),
        test_cfg=dict(
            box_margin=0.3,
            upsample_logits=True,
            nms_per_class=False,
            claim_thr=0.4,
            support=0.6,
            thing_area=40,
            fill=True,
        ),
    ),
    tracker=dict(_delete_=True, type="MotionTracker", look_weight=0.6, neutral_look=0.5),
)

odds = dict(person=6, car=3, truck=1, bicycle=1, bus=0.5)
train_pipeline = [
    dict(type="LoadClip"),
    dict(type="PasteThings", odds=odds, most=6),
    dict(type="RandomWindow", size=(256, 448), scales=(0.65, 1.6), on_instance=0.8, balance=0.3),
    dict(type="ColourJitter", gain=0.35, gamma=0.35, tint=0.1, saturation=0.55),
    dict(type="CameraFaults"),
    dict(type="PackClip", training=True),
]
test_pipeline = _base_.test_pipeline
test_pipeline[1].update(min_pixels=440_000)
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader

train_cfg = dict(max_iters=12_000, val_interval=1000)
optim_wrapper = dict(type="Bf16OptimWrapper")
# The weights are averaged over the last tenth of the steps so far, and at most over 500.
average = dict(ema_type="MomentumAnnealingEMA", momentum=0.01, gamma=50, interval=5)
custom_hooks = [dict(type="EMAHook", update_buffers=True, **average)]
default_hooks = dict(checkpoint=dict(interval=1000))
