# One's own data as COCO panoptic JSON. Model classes: the path of the training JSON.
_base_ = "video.py"

reader = dict(type="CocoPanoptic", root="data/coco")
train_dataloader = dict(dataset=dict(reader=reader))
val_dataloader = dict(dataset=dict(reader=reader))
test_dataloader = val_dataloader
