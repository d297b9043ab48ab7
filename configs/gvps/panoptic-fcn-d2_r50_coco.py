# For Panoptic FCN's released COCO checkpoints. Those called Star also need
# model.head.kernel_channels=256 and model.head.encoder.deformable=True.
_base_ = "panoptic-fcn-d2_r50_cityscapes.py"

model = dict(
    classes="data/coco/annotations/panoptic_val2017.json",
    head=dict(
        kernel_channels=64,
        loss_mask=dict(loss_weight=3.0),
        stuff_thr=0.05,
        test_cfg=dict(
            centre_thr=0.05, max_things=100, fusion_thr=0.9, mask_thr=0.4, stuff_area=4096
        ),
    ),
)

reader = dict(type="CocoPanoptic", root="data/coco")
train_dataloader = dict(dataset=dict(reader=reader))
val_dataloader = dict(dataset=dict(reader=reader))
test_dataloader = val_dataloader
