Collections:
  - Name: GVPS mixing
    Paper:
      Title: Geometry-aided Video Panoptic Segmentation
    README: docs/mixing.md
Models:
  - Name: gvps_segformer-backbone
    In Collection: GVPS mixing
    Config: configs/mixing/gvps_segformer-backbone.py
    Metadata:
      Training Data: Synthetic street
  - Name: gvps_tracked-mask2former
    In Collection: GVPS mixing
    Config: configs/mixing/gvps_tracked-mask2former.py
    Metadata:
      Training Data: Synthetic street
  - Name: mmdet_fcos_colour-depth
    In Collection: GVPS mixing
    Config: configs/mixing/mmdet_fcos_colour-depth.py
    Metadata:
      Training Data: Synthetic street
  - Name: mmdet_kernel-head_instances
    In Collection: GVPS mixing
    Config: configs/mixing/mmdet_kernel-head_instances.py
    Metadata:
      Training Data: Synthetic street
  - Name: mmdet_kernel-head_panoptic
    In Collection: GVPS mixing
    Config: configs/mixing/mmdet_kernel-head_panoptic.py
    Metadata:
      Training Data: Synthetic street
  - Name: mmseg_stuff-kernels
    In Collection: GVPS mixing
    Config: configs/mixing/mmseg_stuff-kernels.py
    Metadata:
      Training Data: Synthetic street
  - Name: gvps_dinov2-backbone
    In Collection: GVPS mixing
    Config: configs/mixing/gvps_dinov2-backbone.py
    Metadata:
      Training Data: KITTI
  - Name: gvps_convnext-backbone
    In Collection: GVPS mixing
    Config: configs/mixing/gvps_convnext-backbone.py
    Metadata:
      Training Data: KITTI
  - Name: gvps_swin-backbone
    In Collection: GVPS mixing
    Config: configs/mixing/gvps_swin-backbone.py
    Metadata:
      Training Data: KITTI
  - Name: gvps_tracked-panoptic-fpn
    In Collection: GVPS mixing
    Config: configs/mixing/gvps_tracked-panoptic-fpn.py
    Metadata:
      Training Data: KITTI
