# KITTI-MOTS, for scoring cars and pedestrians. It has no stuff labels to train on.
_base_ = "video.py"

train_dataloader = None
val_dataloader = dict(dataset=dict(reader=dict(type="KittiMots", root="data/kitti_mots")))
test_dataloader = val_dataloader
