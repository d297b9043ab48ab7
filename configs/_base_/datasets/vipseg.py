# VIPSeg. Model classes: the path of its panoVIPSeg_categories.json.
_base_ = "video.py"

reader = dict(type="VipSeg", root="data/vipseg")
train_dataloader = dict(dataset=dict(reader=reader))
val_dataloader = dict(dataset=dict(reader=reader))
test_dataloader = val_dataloader
