# Table 2, V4: association by flow alone, at a threshold of ours. Test it with V5's weights.
_base_ = "gvps_v5_r50_cityscapes-vps.py"

model = dict(tracker=dict(kernel_weight=0, threshold=0.3))
