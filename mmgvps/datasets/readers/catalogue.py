"""The readers by the names that the commands use."""

from mmgvps.datasets.readers.base import Reader
from mmgvps.datasets.readers.cityscapes import Cityscapes, CityscapesDvps
from mmgvps.datasets.readers.cityscapes_vps import CityscapesVps
from mmgvps.datasets.readers.class_masks import ClassMasks
from mmgvps.datasets.readers.coco import CocoPanoptic
from mmgvps.datasets.readers.coco_instances import CocoInstances
from mmgvps.datasets.readers.mots import KittiMots
from mmgvps.datasets.readers.step import KittiStep, MotChallengeStep
from mmgvps.datasets.readers.vipseg import VipSeg

READERS: dict[str, type[Reader]] = {
    "cityscapes": Cityscapes,
    "cityscapes-vps": CityscapesVps,
    "cityscapes-dvps": CityscapesDvps,
    "kitti-step": KittiStep,
    "motchallenge-step": MotChallengeStep,
    "kitti-mots": KittiMots,
    "vipseg": VipSeg,
    "coco": CocoPanoptic,
    "coco-instances": CocoInstances,
    "class-masks": ClassMasks,
}
