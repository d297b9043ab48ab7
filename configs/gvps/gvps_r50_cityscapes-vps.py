# The paper's complete model on Cityscapes-VPS. The paper starts from a pre-trained one:
#   --cfg-options load_from=<a checkpoint of depth_r50_cityscapes.py>
_base_ = [
    "../_base_/models/gvps_r50.py",
    "../_base_/datasets/cityscapes_vps.py",
    "../_base_/schedules/paper.py",
    "../_base_/runtime.py",
]

skip_weights = ["neck", "head.box_branch"]  # pre-training has neither
