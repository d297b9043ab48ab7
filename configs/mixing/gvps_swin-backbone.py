# Swin under street's head.
_base_ = "../gvps/gvps_street.py"

colour = dict(_delete_=True, type="TimmBackbone", name="swin_tiny_patch4_window7_224.ms_in1k")
model = dict(backbone=dict(colour=colour))
