# The paper's V1 without depth, for data at 5 to 30 frames a second.
_base_ = "gvps_r50.py"

model = dict(
    data_preprocessor=dict(depth_stats=None),
    backbone=dict(depth=None),
    neck=None,
    tracker=dict(max_missed=10),
)
