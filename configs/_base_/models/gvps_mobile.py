# A small colour-only model with boxes and both cues, for CPUs and short trainings.
_base_ = "gvps_r50.py"

model = dict(
    data_preprocessor=dict(depth_stats=None, size_divisor=64),
    backbone=dict(
        colour=dict(
            name="mobilenetv3_large_100.ra_in1k",
            frozen=["conv_stem", "bn1", "blocks.0"],
            norm_eval=False,
            float32=["conv_stem", "blocks.0", "blocks.1"],
        ),
        depth=None,
        fpn=dict(out_channels=64, num_outs=5, norm_cfg=dict(type="BN")),
    ),
    neck=None,
    head=dict(
        in_channels=64,
        kernel_channels=48,
        size_ranges=[(1, 64), (32, 128), (64, 256), (128, 4096)],
        norm=dict(_delete_=True, type="BN"),
        position_branch=dict(channels=64, depth=3, deformable=False, prior=0.02),
        kernel_branch=dict(channels=64, depth=2),
        box_branch=dict(channels=48, depth=2, start_size=4.0),
        encoder=dict(channels=48, depth=2, out_norm=True),
        loss_position=dict(loss_weight=2.0),
        loss_mask=dict(loss_weight=3.0),
        loss_box=dict(loss_weight=3.0),
        loss_pixel=dict(type="PixelLoss", loss_weight=2.0),
        stuff_pooling="region",
    ),
)
