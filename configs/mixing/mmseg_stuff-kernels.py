# Our stuff kernels as the decode head of an mmseg EncoderDecoder.
_base_ = "../_base_/hosts.py"

default_scope = "mmseg"
classes = (*_base_.things, "road", "sidewalk", "building", "pole", "vegetation", "sky")
padding = dict(size_divisor=32)

model = dict(
    type="EncoderDecoder",
    data_preprocessor=dict(
        padding, type="SegDataPreProcessor", mean=[115] * 3, std=[58] * 3, test_cfg=padding
    ),
    backbone=dict(_base_.resnet, type="ResNetV1c"),
    neck=dict(_base_.fpn, type="FPN"),
    decode_head=dict(
        _base_.kernels,
        type="mmgvps.StuffKernelHead",
        num_classes=len(classes),
        levels=3,
        loss_pixel=dict(type="PixelLoss", loss_weight=2.0),
    ),
    test_cfg=dict(mode="whole"),
)


def stills(split, count, *augmentation):
    load = [dict(type="LoadImageFromFile"), dict(type="LoadAnnotations")]
    dataset = dict(
        type="BaseSegDataset",
        data_root=_base_.data_root,
        data_prefix=dict(img_path=f"images/{split}", seg_map_path="semantic"),
        img_suffix=".png",
        metainfo=dict(classes=classes),
        pipeline=[*load, *augmentation, dict(type="PackSegInputs")],
    )
    return dict(type="mmgvps.OnSyntheticStills", split=split, count=count, dataset=dataset)


train_dataloader = dict(
    batch_size=4,
    sampler=dict(type="InfiniteSampler"),
    dataset=stills("train", 160, dict(type="RandomFlip", prob=0.5)),
)
val_dataloader = dict(sampler=dict(type="DefaultSampler"), dataset=stills("val", 24))
test_dataloader = val_dataloader
val_evaluator = dict(type="IoUMetric")
test_evaluator = val_evaluator
