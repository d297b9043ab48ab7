# mmdet's Panoptic FPN at the size of `street`, with its backbone, data, augmentation and optimiser.
_base_ = "../gvps/gvps_street.py"

width, norm = 64, dict(type="BN")
counts, things = dict(num_things_classes=8, num_stuff_classes=11), dict(num_classes=8)
extractor = dict(out_channels=width)
proposals = dict(nms_pre=300, max_per_img=150)
model = dict(
    _delete_=True,
    type="TrackedPanoptic",
    classes="cityscapes",
    data_preprocessor=dict(type="ClipPreprocessor"),
    tracker=dict(type="KernelFlowTracker", kernel_weight=0, threshold=0.3, max_missed=10),
    base="panoptic_fpn/panoptic-fpn_r50_fpn_1x_coco.py",
    detector=dict(
        backbone=dict(_base_.model.backbone.colour, _delete_=True, type="mmgvps.TimmBackbone"),
        neck=dict(in_channels=[32, 64, 96, 960], out_channels=width, norm_cfg=norm),
        rpn_head=dict(in_channels=width, feat_channels=width, anchor_generator=dict(scales=[4])),
        roi_head=dict(
            bbox_roi_extractor=extractor,
            bbox_head=dict(things, in_channels=width, fc_out_channels=256),
            mask_roi_extractor=extractor,
            mask_head=dict(things, in_channels=width, conv_out_channels=width, num_convs=2),
        ),
        semantic_head=dict(
            counts, in_channels=width, inner_channels=32, norm_cfg=dict(num_groups=8)
        ),
        panoptic_fusion_head=counts,
        train_cfg=dict(rpn_proposal=proposals, rcnn=dict(sampler=dict(num=64))),
        test_cfg=dict(
            rpn=proposals, rcnn=dict(score_thr=0.5), panoptic=dict(stuff_area_limit=1024)
        ),
    ),
)
optim_wrapper = dict(
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.4, decay_mult=0.2)))
)
