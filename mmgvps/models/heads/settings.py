"""The head's `test_cfg`."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Settings:
    """Thresholds of the decoding. The defaults are Panoptic FCN's for Cityscapes."""

    centre_thr: float = 0.01  # weaker peaks are not candidates
    max_things: int = 200  # per frame; a level supplies up to half of them
    nms_iou: float = 0.5  # raising it keeps more overlapping boxes
    nms_per_class: bool = True  # if not, a cell is also a peak of its best class alone
    use_boxes: bool = True  # if not, a model that has boxes decodes as Panoptic FCN does
    fusion_thr: float = 0.97  # without boxes, kernels of at least this cosine are one thing
    box_margin: float = 0.0  # widens each box on all sides by this share of its side
    mask_thr: float = 0.5
    upsample_logits: bool = False  # not probabilities; right for a head with `mask_points`
    # If set, a pixel goes to the thing most likely there, not to the best-scored one, and where
    # the semantic map shows a thing this probability is enough. It closes void rims round masks.
    claim_thr: float | None = None
    score_thr: float = 0.2  # on the centre score times the mask's mean probability
    max_overlap: float = 0.5  # a mask is dropped if better ones hide more than this share of it
    support: float = 0.0  # or if the semantic map shows a thing in less than this share of it
    thing_area: int = 1  # or if it would get fewer pixels
    stuff_area: int = 2048  # smaller stuff segments become void; in pixels
    stuff_chance: float = 0.0  # if set, only pixels of this softmax probability count for that area
    fill: bool = False  # such segments take their best class among the other stuff instead

    def down_to(self, score: float) -> "Settings":
        return replace(self, score_thr=min(self.score_thr, score))
