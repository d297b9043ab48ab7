Collections:
  - Name: GVPS
    Paper:
      Title: Geometry-aided Video Panoptic Segmentation
    README: docs/training.md
Models:
  - Name: depth-box_r50_cityscapes
    In Collection: GVPS
    Config: configs/gvps/depth-box_r50_cityscapes.py
    Metadata:
      Training Data: Cityscapes
  - Name: depth_r50_cityscapes
    In Collection: GVPS
    Config: configs/gvps/depth_r50_cityscapes.py
    Metadata:
      Training Data: Cityscapes
  - Name: gvps_mobile_stills
    In Collection: GVPS
    Config: configs/gvps/gvps_mobile_stills.py
    Metadata:
      Training Data: KITTI
  - Name: gvps_own-data
    In Collection: GVPS
    Config: configs/gvps/gvps_own-data.py
    Metadata:
      Training Data: Your own
  - Name: gvps_r50_cityscapes-vps
    In Collection: GVPS
    Config: configs/gvps/gvps_r50_cityscapes-vps.py
    Metadata:
      Training Data: Cityscapes-VPS
  - Name: gvps_r50_kitti-step
    In Collection: GVPS
    Config: configs/gvps/gvps_r50_kitti-step.py
    Metadata:
      Training Data: KITTI-STEP
  - Name: gvps_r50_vipseg
    In Collection: GVPS
    Config: configs/gvps/gvps_r50_vipseg.py
    Metadata:
      Training Data: VIPSeg
  - Name: gvps_mobile_few-stills
    In Collection: GVPS
    Config: configs/gvps/gvps_mobile_few-stills.py
    Metadata:
      Training Data: KITTI
  - Name: gvps_street_mixture
    In Collection: GVPS
    Config: configs/gvps/gvps_street_mixture.py
    Metadata:
      Training Data: KITTI, BDD100K, nuImages
  - Name: gvps_street_gpu
    In Collection: GVPS
    Config: configs/gvps/gvps_street_gpu.py
    Metadata:
      Training Data: KITTI, BDD100K, nuImages
  - Name: gvps_street-large_gpu
    In Collection: GVPS
    Config: configs/gvps/gvps_street-large_gpu.py
    Metadata:
      Training Data: KITTI, BDD100K, nuImages
  - Name: gvps_street-stereo
    In Collection: GVPS
    Config: configs/gvps/gvps_street-stereo.py
    Metadata:
      Training Data: KITTI, BDD100K, nuImages
  - Name: gvps_street-large
    In Collection: GVPS
    Config: configs/gvps/gvps_street-large.py
    Metadata:
      Training Data: KITTI, BDD100K, nuImages
    Results:
      - Task: Panoptic Segmentation
        Dataset: KITTI stills
        Metrics:
          PQ: 47.7
    Weights: mmgvps/weights/street-large.safetensors
  - Name: gvps_street
    In Collection: GVPS
    Config: configs/gvps/gvps_street.py
    Metadata:
      Training Data: KITTI, BDD100K, nuImages
    Results:
      - Task: Panoptic Segmentation
        Dataset: KITTI stills
        Metrics:
          PQ: 42.6
    Weights: mmgvps/weights/street.safetensors
  - Name: gvps_tiny_synthetic
    In Collection: GVPS
    Config: configs/gvps/gvps_tiny_synthetic.py
    Metadata:
      Training Data: Synthetic street
    Results:
      - Task: Video Panoptic Segmentation
        Dataset: Synthetic street
        Metrics:
          VPQ: 76.4
    Weights: mmgvps/weights/synthetic.safetensors
  - Name: panoptic-fcn-box_r50_cityscapes
    In Collection: GVPS
    Config: configs/gvps/panoptic-fcn-box_r50_cityscapes.py
    Metadata:
      Training Data: Cityscapes
  - Name: panoptic-fcn-d2_r50_cityscapes
    In Collection: GVPS
    Config: configs/gvps/panoptic-fcn-d2_r50_cityscapes.py
    Metadata:
      Training Data: Cityscapes
  - Name: panoptic-fcn-d2_r50_coco
    In Collection: GVPS
    Config: configs/gvps/panoptic-fcn-d2_r50_coco.py
    Metadata:
      Training Data: COCO
  - Name: panoptic-fcn_r50_cityscapes
    In Collection: GVPS
    Config: configs/gvps/panoptic-fcn_r50_cityscapes.py
    Metadata:
      Training Data: Cityscapes
