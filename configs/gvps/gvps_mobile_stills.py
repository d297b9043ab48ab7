# The paper's head, small and colour only, on stills in the STEP layout with Cityscapes' classes.
_base_ = [
    "../_base_/models/gvps_mobile.py",
    "../_base_/datasets/video.py",
    "../_base_/schedules/adamw.py",
    "../_base_/runtime.py",
]

reader = dict(type="KittiStep", root="data/kitti_stills", classes="cityscapes")

model = dict(
    head=dict(test_cfg=dict(stuff_area=256, box_margin=0.05, claim_thr=0.25)),
    # A tenth of the pairs of different objects pass the paper's 0.9 on their kernels alone.
    tracker=dict(threshold=1.0, max_missed=10),
)

train_pipeline = [
    dict(type="LoadClip"),
    dict(type="RandomWindow", size=(256, 448), scales=(0.7, 1.6), on_instance=0.75, balance=1.0),
    dict(type="ColourJitter", gain=0.25, gamma=0.25, tint=0.06, saturation=0.4),
    dict(type="PackClip", training=True),
]
test_pipeline = [
    dict(type="LoadClip", flow=True),
    dict(type="LimitSize", max_pixels=540 * 960),
    dict(type="EstimateDepth", estimator=dict(type="SGBM")),
    dict(type="EstimateFlow", estimator=dict(type="DIS")),
    dict(type="PackClip"),
]
train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    persistent_workers=False,
    dataset=dict(reader=reader, pipeline=train_pipeline),
)
val_dataloader = dict(num_workers=0, dataset=dict(reader=reader, pipeline=test_pipeline))
test_dataloader = val_dataloader
