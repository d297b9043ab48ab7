# Table 2, V2: no boxes.
_base_ = "gvps_v5_r50_cityscapes-vps.py"

model = dict(head=dict(box_branch=None))
