# The recipe of the shipped `street`: KITTI's stills, and what `mmgvps label --own-vehicle` made.
_base_ = "gvps_street.py"

shares = {"data/labelled": 0.72, "data/kitti_stills": 0.28}
steps = 16_000

model = dict(head=dict(loss_identity=dict(slots=(4099, 64))))
train_pipeline = _base_.train_pipeline
train_pipeline[0].update(blank=[19], keep_labels=True)
reader = dict(type="KittiStep", split="train", classes="cityscapes")
datasets = [
    dict(type="VideoDataset", reader=dict(reader, root=root), pipeline=train_pipeline)
    for root in shares
]
train_dataloader = dict(
    batch_size=6,
    dataset=dict(_delete_=True, type="Mixture", datasets=datasets, shares=[*shares.values()]),
)

train_cfg = dict(max_iters=steps, val_interval=2000)
optim_wrapper = dict(optimizer=dict(lr=2.5e-3))
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=100),
    dict(type="PolyLR", power=1.0, by_epoch=False, begin=steps * 2 // 5),
]
default_hooks = dict(checkpoint=dict(interval=500, save_best=None))
