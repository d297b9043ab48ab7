# mmdet's Mask2Former as a video model. It has no kernels, so its things are tracked by flow alone.
# For a checkpoint that you have, keep `base`, empty `detector` and give its `classes`.
_base_ = [
    "../_base_/datasets/video.py",
    "../_base_/schedules/adamw.py",
    "../_base_/runtime.py",
]

counts = dict(num_things_classes=2, num_stuff_classes=6)
width, ffn = dict(embed_dims=64), dict(embed_dims=64, feedforward_channels=128)
positions = dict(num_feats=32)
model = dict(
    type="TrackedPanoptic",
    classes="synthetic",
    data_preprocessor=dict(type="ClipPreprocessor"),
    tracker=dict(type="KernelFlowTracker", kernel_weight=0, threshold=0.3, max_missed=10),
    base="mask2former/mask2former_r50_8xb2-lsj-50e_coco-panoptic.py",
    detector=dict(  # shrinks it to a size that trains on a CPU
        backbone=dict(
            depth=18,
            base_channels=16,
            stem_channels=16,
            norm_cfg=dict(requires_grad=True),
            norm_eval=False,
            init_cfg=None,
        ),
        panoptic_head=dict(
            counts,
            in_channels=[16, 32, 64, 128],
            feat_channels=64,
            out_channels=64,
            num_queries=30,
            pixel_decoder=dict(
                encoder=dict(num_layers=1, layer_cfg=dict(self_attn_cfg=width, ffn_cfg=ffn)),
                positional_encoding=positions,
            ),
            positional_encoding=positions,
            transformer_decoder=dict(
                num_layers=3, layer_cfg=dict(self_attn_cfg=width, cross_attn_cfg=width, ffn_cfg=ffn)
            ),
            loss_cls=dict(class_weight=[1.0] * 8 + [0.1]),
        ),
        panoptic_fusion_head=counts,
        train_cfg=dict(num_points=1024),
        test_cfg=dict(instance_on=False, object_mask_thr=0.3, iou_thr=0.5),
    ),
)

reader = dict(type="SyntheticStreet")
train_pipeline = [
    dict(type="LoadClip"),
    dict(type="RandomWindow", size=(128, 256), scales=(0.85, 1.25)),
    dict(type="PackClip", training=True),
]
train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    persistent_workers=False,
    dataset=dict(reader=dict(reader, clips=120, frames=2), pipeline=train_pipeline),
)
val_dataloader = dict(num_workers=0, dataset=dict(reader=reader))
test_dataloader = val_dataloader
train_cfg = dict(max_iters=600, val_interval=600)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
