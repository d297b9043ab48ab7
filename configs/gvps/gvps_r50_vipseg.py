# Colour only, with boxes and both cues, on VIPSeg. It starts from ImageNet.
_base_ = [
    "../_base_/models/gvps_r50_colour.py",
    "../_base_/datasets/vipseg.py",
    "../_base_/schedules/poly.py",
    "../_base_/runtime.py",
]

model = dict(classes="data/vipseg/panoVIPSeg_categories.json")
