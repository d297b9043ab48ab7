# Cityscapes' stills with depth, for pre-training. Model classes: "cityscapes".
_base_ = "stereo_video.py"

reader = dict(type="Cityscapes", root="data/cityscapes")
train_dataloader = dict(dataset=dict(reader=reader))
val_dataloader = dict(dataset=dict(reader=reader))
test_dataloader = val_dataloader
