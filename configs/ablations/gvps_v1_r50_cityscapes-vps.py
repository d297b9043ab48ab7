# Table 2, V1: no temporal fusion.
_base_ = "gvps_v5_r50_cityscapes-vps.py"

model = dict(neck=None)
