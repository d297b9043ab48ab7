_base_ = __import__("mmgvps").config_file("gvps_tiny_synthetic.py")

custom_imports = dict(imports=["learnt_tracker"])  # the file beside this one
model = dict(tracker=dict(_delete_=True, type="LearntTracker", in_channels=32))
load_from = "synthetic"
skip_weights = ["tracker"]
train_cfg = dict(max_iters=400)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
