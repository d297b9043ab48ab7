# V5 with our fusion in place of the paper's, trained on current frames that are partly spoilt.
_base_ = "gvps_v5_tiny_synthetic.py"

model = dict(neck=dict(_delete_=True, type="GatedFusion", channels=32, hidden=48))

pipeline = _base_.train_dataloader.dataset.pipeline
train_dataloader = dict(
    dataset=dict(pipeline=[*pipeline[:-1], dict(type="SpoilCurrent"), pipeline[-1]])
)
