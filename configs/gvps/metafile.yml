Collections:
  - Name: GVPS
    Paper:
      Title: Geometry-aided Video Panoptic Segmentation
    README: README.md
Models:
  - Name: gvps_street
    In Collection: GVPS
    Config: configs/gvps/gvps_street.py
  - Name: gvps_tiny_synthetic
    In Collection: GVPS
    Config: configs/gvps/gvps_tiny_synthetic.py
  - Name: depth_r50_cityscapes
    In Collection: GVPS
    Config: configs/gvps/depth_r50_cityscapes.py
  - Name: gvps_r50_cityscapes-vps
    In Collection: GVPS
    Config: configs/gvps/gvps_r50_cityscapes-vps.py
