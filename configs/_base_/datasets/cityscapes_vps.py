# Cityscapes-VPS as the paper splits it: 350 clips train, 50 more validate, and the official val
# clips test. Model classes: "cityscapes".
_base_ = "stereo_video.py"

reader = dict(type="CityscapesVps", root="data/cityscapes_vps")
train_dataloader = dict(dataset=dict(reader=dict(reader, split="train350")))
val_dataloader = dict(dataset=dict(reader=dict(reader, split="holdout50")))
test_dataloader = dict(dataset=dict(reader=dict(reader, split="val")))
