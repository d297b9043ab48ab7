# Panoptic FCN with the box branch.
_base_ = "panoptic-fcn_r50_cityscapes.py"

model = dict(head=dict(box_branch=dict(_delete_=True, type="BoxBranch")))
