# KITTI-STEP, colour only. Model classes: "kitti-step".
_base_ = "video.py"

reader = dict(type="KittiStep", root="data/kitti_step")
train_dataloader = dict(dataset=dict(reader=reader))
val_dataloader = dict(dataset=dict(reader=reader))
test_dataloader = val_dataloader
