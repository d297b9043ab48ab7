_base_ = __import__("mmgvps").config_file("gvps_tiny_synthetic.py")

custom_imports = dict(imports=["centre_head"])  # the file beside this one
model = dict(
    neck=None,
    head=dict(_delete_=True, type="CentreHead", in_channels=32),
    tracker=dict(_delete_=True, type="MotionTracker"),
)
train_cfg = dict(max_iters=400)
