# For Panoptic FCN's released COCO checkpoints. Those called Star also need
# model.head.kernel_channels=256 and model.head.encoder.deformable=True.
_base_ = "panoptic-fcn-d2_r50_cityscapes.py"

model = dict(
    classes="data/coco/annotations/panoptic_val2017.json",
    head=dict(
        kernel_channels=64,
        size_ranges=[(1, 64), (32, 128), (64, 256), (128, 512), (256, 2048)],
        loss_mask=dict(loss_weight=3.0),
        stuff_thr=0.05,
        test_cfg=dict(
            centre_thr=0.05, max_things=100, fusion_thr=0.9, mask_thr=0.4, stuff_area=4096
        ),
    ),
)

reader = dict(type="CocoPanoptic", root="data/coco")
resize = dict(type="ResizeSides", short=800, long=1333)
train_pipeline = [
    dict(type="LoadClip"),
    resize,
    dict(type="RandomWindow", size=(1333, 1333), scales=(0.8, 1.0)),  # short sides of 640 to 800
    dict(type="PackClip", training=True),
]
test_pipeline = [_base_.test_pipeline[0], resize, *_base_.test_pipeline[1:]]
train_dataloader = dict(
    batch_size=16, dataset=dict(reader=dict(reader, split="train2017"), pipeline=train_pipeline)
)
val_dataloader = dict(dataset=dict(reader=dict(reader, split="val2017"), pipeline=test_pipeline))
test_dataloader = val_dataloader

train_cfg = dict(max_iters=90_000)
optim_wrapper = dict(optimizer=dict(lr=0.01), clip_grad=dict(clip_value=35.0))
