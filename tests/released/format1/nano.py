# The config of the checkpoints beside it.
_base_ = __import__("mmgvps").config_file("gvps_tiny_synthetic.py")

narrow = dict(base_channels=2, stem_channels=4)
pyramid = dict(in_channels=[2, 4, 8, 16], out_channels=8)
branch = dict(channels=8, depth=1)
model = dict(
    backbone=dict(colour=narrow, depth=narrow, fpn=pyramid, depth_fpn=pyramid),
    neck=dict(channels=8),
    head=dict(
        in_channels=8,
        kernel_channels=8,
        position_branch=branch,
        kernel_branch=branch,
        box_branch=branch,
        encoder=branch,
        test_cfg=dict(score_thr=0.1),
    ),
)
reader = dict(size=(64, 128), clips=2, frames=3)
train_dataloader = dict(dataset=dict(reader=dict(reader, clips=8)))
val_dataloader = dict(dataset=dict(reader=reader))
test_dataloader = val_dataloader
train_cfg = dict(max_iters=400, val_interval=400)
optim_wrapper = dict(optimizer=dict(lr=2e-2))
default_hooks = dict(checkpoint=dict(interval=400, save_best=None))
