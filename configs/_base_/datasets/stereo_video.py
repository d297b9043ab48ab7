# The paper's inputs: both frames with their depth, and the flow between them.
_base_ = "video.py"

train_pipeline = [
    dict(type="LoadClip", depth=True, flow=True, previous=True),
    dict(type="EstimateDepth", estimator=dict(type="SGBM")),
    dict(type="EstimateFlow", estimator=dict(type="DIS", preset="medium")),
    dict(type="RandomWindow", size=(512, 1024), scales=(0.5, 1.2)),
    dict(type="PackClip", training=True),
]
test_pipeline = [
    dict(type="LoadClip", depth=True, flow=True),
    dict(type="EstimateDepth", estimator=dict(type="SGBM")),
    dict(type="EstimateFlow", estimator=dict(type="DIS", preset="medium")),
    dict(type="PackClip"),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader
