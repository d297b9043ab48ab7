# Table 2, V3: association by kernels alone. Test it with V5's weights.
_base_ = "gvps_v5_r50_cityscapes-vps.py"

model = dict(tracker=dict(iou_weight=0))
