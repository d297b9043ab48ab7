# Table 2, V0: neither temporal fusion nor boxes.
_base_ = "gvps_v5_r50_cityscapes-vps.py"

model = dict(neck=None, head=dict(box_branch=None))
