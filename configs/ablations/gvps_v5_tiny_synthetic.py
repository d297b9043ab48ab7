# The benchmark of experiments/ablation.py: the paper's V5, tiny, at the paper's frame rate.
# The val clips are for choosing, and the test clips for reporting.
_base_ = "../gvps/gvps_tiny_synthetic.py"

model = dict(neck=dict(zero_init=False), previous_gradient=True, tracker=dict(max_missed=2))

street = dict(fps=3.4, seed=1)
train_dataloader = dict(dataset=dict(reader=dict(street, clips=150, frames=4)))
train_dataloader["dataset"]["pipeline"] = [
    dict(type="LoadClip", depth=True, flow=True, previous=True),
    dict(type="EstimateDepth", estimator=dict(type="SGBM")),
    dict(type="EstimateFlow", estimator=dict(type="DIS", preset="medium")),
    dict(type="RandomWindow", size=(128, 256), scales=(0.85, 1.25)),
    dict(type="PackClip", training=True),
]
val_dataloader = dict(dataset=dict(reader=dict(street, clips=32, frames=6)))
test_dataloader = dict(dataset=dict(reader=dict(street, clips=64, frames=6)))

skip_weights = ["neck", "head.box_branch"]
train_cfg = dict(max_iters=1000)
optim_wrapper = dict(type="Bf16OptimWrapper", optimizer=dict(lr=2e-3))
