"""Registers the readers and estimators, whose own modules stay free of mmengine."""

from mmgvps.datasets.readers.catalogue import READERS
from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.geometry.flow import DIS
from mmgvps.geometry.networks import RAFT, ExportedStereo
from mmgvps.geometry.stereo import SGBM
from mmgvps.registry import TASK_UTILS

for _component in (*READERS.values(), SyntheticStreet, DIS, RAFT, SGBM, ExportedStereo):
    TASK_UTILS.register_module(module=_component)
