# Panoptic FCN: no depth, no fusion and no boxes.
_base_ = "depth_r50_cityscapes.py"

model = dict(data_preprocessor=dict(depth_stats=None), backbone=dict(depth=None))

train_pipeline = [
    dict(type="LoadClip"),
    dict(type="RandomWindow", size=(512, 1024), scales=(0.5, 2.0)),
    dict(type="PackClip", training=True),
]
test_pipeline = [
    dict(type="LoadClip", flow=True),
    dict(type="EstimateDepth", estimator=dict(type="SGBM")),
    dict(type="EstimateFlow", estimator=dict(type="DIS")),
    dict(type="PackClip"),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader
