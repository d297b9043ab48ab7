# A check that the paper's full model can learn: it trains and tests on one small synthetic clip.
_base_ = [
    "../_base_/models/gvps_r50.py",
    "../_base_/datasets/stereo_video.py",
    "../_base_/schedules/adamw.py",
    "../_base_/runtime.py",
]

model = dict(
    classes="synthetic",
    data_preprocessor=dict(depth_stats=(15.0, 20.0)),
    head=dict(test_cfg=dict(stuff_area=16)),
)

reader = dict(type="SyntheticStreet", split="train", clips=1, frames=3, size=(128, 256), exact=True)
pipeline = [
    dict(type="LoadClip", depth=True, flow=True, previous=True),
    dict(type="PackClip", training=True),
]
train_dataloader = dict(
    batch_size=1,
    num_workers=0,
    persistent_workers=False,
    dataset=dict(reader=reader, pipeline=pipeline),
)
val_dataloader = dict(num_workers=0, dataset=dict(reader=reader))
test_dataloader = val_dataloader

train_cfg = dict(max_iters=400, val_interval=100)
optim_wrapper = dict(type="Bf16OptimWrapper", optimizer=dict(lr=3e-4))
default_hooks = dict(checkpoint=dict(save_best=None, save_optimizer=False))
