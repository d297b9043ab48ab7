# A template: copy it, and change the values at the top. docs/data.md describes the layouts.
_base_ = __import__("mmgvps").config_file("gvps_street.py")

root = "data/mine"  # with images/SPLIT/VIDEO/ and panoptic_maps/SPLIT/VIDEO/
classes = "data/mine/classes.json"  # [{"id": 0, "name": "floor", "isthing": 0}, ...]
crop = (256, 448)  # height and width; it should hold a large object whole
steps = 3000

# The street model's weights are non-commercial. Without this line it starts from ImageNet.
load_from = "street"  # classes with the same name as one of its own keep their weights

model = dict(classes=classes)
reader = dict(type="KittiStep", root=root, classes=classes)  # or CocoInstances, ClassMasks, ...
train_pipeline = [
    dict(type="LoadClip"),
    dict(type="RandomWindow", size=crop, scales=(0.65, 1.6), on_instance=0.8, balance=0.5),
    dict(type="ColourJitter"),
    dict(type="PackClip", training=True),
]
train_dataloader = dict(dataset=dict(reader=reader, pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(reader=reader))
test_dataloader = val_dataloader
train_cfg = dict(max_iters=steps, val_interval=min(max(steps // 4, 1), 500))
