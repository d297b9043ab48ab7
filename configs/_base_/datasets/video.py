# The loaders and pipelines that every data set shares, colour only. A data set's config adds its
# reader. The estimators are idle wherever depth or flow comes from files.
train_pipeline = [
    dict(type="LoadClip"),
    dict(type="RandomWindow", size=(512, 1024), scales=(0.5, 1.2)),
    dict(type="PackClip", training=True),
]
test_pipeline = [
    dict(type="LoadClip", flow=True),
    dict(type="EstimateDepth", estimator=dict(type="SGBM")),
    dict(type="EstimateFlow", estimator=dict(type="DIS")),
    dict(type="PackClip"),
]
train_dataloader = dict(
    batch_size=10,
    num_workers=8,
    persistent_workers=True,
    sampler=dict(type="InfiniteSampler"),
    dataset=dict(type="VideoDataset", reader=dict(split="train"), pipeline=train_pipeline),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=4,
    sampler=dict(type="VideoSampler"),
    dataset=dict(
        type="VideoDataset", reader=dict(split="val"), pipeline=test_pipeline, test_mode=True
    ),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="VPQMetric")
test_evaluator = val_evaluator
