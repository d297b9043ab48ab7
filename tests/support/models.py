"""The tiny model and batches for it."""

import numpy as np
from mmengine.dataset import pseudo_collate

from mmgvps.checkpoints.configs import load_config
from mmgvps.datasets.packing import PackClip
from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.registry import MODELS
from mmgvps.structures.frame import Frame
from mmgvps.structures.panoptic import Runs
from mmgvps.structures.segmentation import Segmentation

TINY = "gvps_tiny_synthetic.py"
# Options that make a run of the tiny config take seconds.
QUICK = [
    "train_cfg.max_iters=2",
    "train_cfg.val_interval=2",
    "default_hooks.checkpoint.interval=2",
    "train_dataloader.batch_size=2",
    *(
        f"{stage}_dataloader.dataset.reader.{option}"
        for stage in ("train", "val", "test")
        for option in ("clips=2", "frames=2", "size=(64,128)")
    ),
]


def tiny(**overrides):
    config = load_config(TINY)
    config.merge_from_dict({f"model.{key.replace('__', '.')}": v for key, v in overrides.items()})
    return MODELS.build(config.model)


def clip(position=1, direction="backward", size=(64, 128), seed=0):
    street = SyntheticStreet("train", 1, 2, size=size, exact=True, direction=direction, seed=seed)
    frames = street.videos()[0].frames
    frame = frames[position]
    loaded = {"img": frame.image(), "depth": frame.depth(), "truth": frame.truth()}
    if position:
        loaded |= {
            "prev_img": frames[0].image(),
            "prev_depth": frames[0].depth(),
            "flow": frame.flow(),
        }
    return loaded | {"video": "v", "position": position, "label_space": street.label_space}


def batch(*clips, training=True, labels=None):
    if labels is not None:
        clips = [each | {"truth": Runs.of(np.asarray(labels, np.uint32))} for each in clips]
    return pseudo_collate([PackClip(training)(each) for each in clips])


class Following:
    """A tracker with the state of one video."""

    def __init__(self, tracker):
        self.tracker, self.state = tracker, tracker.new_state()
        self.expected = {}

    def update(self, instances, things, flow=None, elapsed=None):
        frame = Frame(instances, flow=flow, elapsed=elapsed)
        found = Segmentation(instances, instances, things, expected=self.expected)
        return self.tracker.update(self.state, frame, found)
