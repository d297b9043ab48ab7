Collections:
  - Name: GVPS ablations
    Paper:
      Title: Geometry-aided Video Panoptic Segmentation
    README: docs/paper.md
Models:
  - Name: gvps_v0_r50_cityscapes-vps
    In Collection: GVPS ablations
    Config: configs/ablations/gvps_v0_r50_cityscapes-vps.py
    Metadata:
      Training Data: Cityscapes-VPS
  - Name: gvps_v1_r50_cityscapes-vps
    In Collection: GVPS ablations
    Config: configs/ablations/gvps_v1_r50_cityscapes-vps.py
    Metadata:
      Training Data: Cityscapes-VPS
  - Name: gvps_v2_r50_cityscapes-vps
    In Collection: GVPS ablations
    Config: configs/ablations/gvps_v2_r50_cityscapes-vps.py
    Metadata:
      Training Data: Cityscapes-VPS
  - Name: gvps_v3_r50_cityscapes-vps
    In Collection: GVPS ablations
    Config: configs/ablations/gvps_v3_r50_cityscapes-vps.py
    Metadata:
      Training Data: Cityscapes-VPS
  - Name: gvps_v4_r50_cityscapes-vps
    In Collection: GVPS ablations
    Config: configs/ablations/gvps_v4_r50_cityscapes-vps.py
    Metadata:
      Training Data: Cityscapes-VPS
  - Name: gvps_v5_r50_cityscapes-vps
    In Collection: GVPS ablations
    Config: configs/ablations/gvps_v5_r50_cityscapes-vps.py
    Metadata:
      Training Data: Cityscapes-VPS
  - Name: gvps_v5_tiny_synthetic
    In Collection: GVPS ablations
    Config: configs/ablations/gvps_v5_tiny_synthetic.py
    Metadata:
      Training Data: Synthetic street
  - Name: gvps_gated_tiny_synthetic
    In Collection: GVPS ablations
    Config: configs/ablations/gvps_gated_tiny_synthetic.py
    Metadata:
      Training Data: Synthetic street
  - Name: gvps_r50_overfit_synthetic
    In Collection: GVPS ablations
    Config: configs/ablations/gvps_r50_overfit_synthetic.py
    Metadata:
      Training Data: Synthetic street
