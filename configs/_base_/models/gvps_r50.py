# The paper's complete model (V5): ResNet-50 for colour and for depth, fusion, boxes and both cues.
model = dict(
    type="GVPS",
    classes="cityscapes",
    data_preprocessor=dict(type="ClipPreprocessor", depth_stats="prepared"),
    backbone=dict(
        type="ColourDepthBackbone",
        colour=dict(
            type="TimmBackbone",
            name="resnet50.a1_in1k",
            frozen=["conv1", "bn1", "layer1"],
            norm_eval=True,
        ),
        depth=dict(type="TimmBackbone", name="resnet50.a1_in1k", in_channels=1),
        fpn=dict(
            type="mmdet.FPN",
            in_channels=[256, 512, 1024, 2048],  # unless the backbone is timm's
            out_channels=256,
            num_outs=6,
            add_extra_convs="on_output",
            relu_before_extra_convs=True,
        ),
    ),
    neck=dict(type="TemporalFusion", channels=256),
    head=dict(
        type="PanopticKernelHead",
        in_channels=256,
        kernel_channels=256,
        size_ranges=[(1, 128), (64, 256), (128, 512), (256, 1024), (512, 2048)],
        norm=dict(type="GN", num_groups=32),
        position_branch=dict(type="PositionBranch", deformable=True),
        kernel_branch=dict(type="KernelBranch"),
        box_branch=dict(type="BoxBranch"),
        encoder=dict(type="FeatureEncoder"),
        loss_position=dict(type="PositionLoss", loss_weight=1.0),
        loss_mask=dict(type="DepthAwareDiceLoss", loss_weight=4.0),
        loss_box=dict(type="mmdet.IoULoss", mode="square", eps=1e-16, loss_weight=5.0),
    ),
    tracker=dict(type="KernelFlowTracker", threshold=0.9, max_missed=2),
)
