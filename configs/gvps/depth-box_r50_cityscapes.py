# The depth-aware baseline with the box branch, on stills: the paper's claim for single frames.
_base_ = "depth_r50_cityscapes.py"

model = dict(head=dict(box_branch=dict(_delete_=True, type="BoxBranch")))
