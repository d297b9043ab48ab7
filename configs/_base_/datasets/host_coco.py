# mmdet's own COCO loading, on synthetic stills. For real data, drop OnSyntheticStills.
_base_ = "../hosts.py"

default_scope = "mmdet"


def loader(split, count, pipeline):
    return dict(
        batch_size=4 if split == "train" else 1,
        sampler=dict(type="InfiniteSampler") if split == "train" else dict(type="DefaultSampler"),
        dataset=dict(
            type="mmgvps.OnSyntheticStills",
            split=split,
            count=count,
            dataset=dict(
                type="CocoDataset",
                data_root=_base_.data_root,
                ann_file=f"{split}.json",
                data_prefix=dict(img=f"images/{split}", seg="semantic"),
                metainfo=dict(classes=_base_.things),
                test_mode=split != "train",
                pipeline=pipeline,
            ),
        ),
    )


load = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale_factor=1.0),
    dict(type="LoadAnnotations", with_mask=True),
]
flip, pack = dict(type="RandomFlip", prob=0.5), dict(type="PackDetInputs")
train_dataloader = loader("train", 160, [*load, flip, pack])
val_dataloader = loader("val", 24, [*load, pack])
test_dataloader = val_dataloader
val_evaluator = dict(type="CocoMetric", ann_file=f"{_base_.data_root}/val.json")
test_evaluator = val_evaluator
