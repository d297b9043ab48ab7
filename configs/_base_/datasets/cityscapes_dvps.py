# Cityscapes-DVPS with its own depth. Model classes: "cityscapes".
_base_ = "stereo_video.py"

reader = dict(type="CityscapesDvps", root="data/cityscapes_dvps")
train_dataloader = dict(dataset=dict(reader=reader))
val_dataloader = dict(dataset=dict(reader=reader))
test_dataloader = val_dataloader
