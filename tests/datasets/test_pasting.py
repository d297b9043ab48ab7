import numpy as np
import pytest

from mmgvps.datasets.pasting import PasteThings
from mmgvps.errors import InputError
from mmgvps.io.classes import load_classes
from mmgvps.structures.panoptic import Runs


def still(name, segment, box, grey):
    image, labels = np.zeros((100, 200, 3), np.uint8), np.zeros((100, 200), np.uint32)
    image[box], labels[box] = grey, segment
    space = load_classes("cityscapes")
    return {"img": image, "truth": Runs.of(labels), "video": name, "label_space": space}


def test_pasted_pixels_and_labels_agree_and_stay_behind_nearer_things():
    paste, count = PasteThings({"person": 1}), 0
    paste(still("a", 256 + 11, np.s_[30:54, 20:30], 200))
    for _ in range(20):
        clip = paste(still("b", 256 + 13, np.s_[40:95, 60:140], 0))
        labels = clip["truth"].dense()
        pasted, bright = np.isin(labels, clip["pasted"]), clip["img"].max(2) > 70
        assert (labels[40:95, 60:140] == 256 + 13).all() and (labels[pasted] % 256 == 11).all()
        assert (pasted != bright).sum() <= 0.1 * pasted.sum()
        count += len(np.unique(labels[pasted]))
    assert count > 20


def test_it_refuses_pairs_and_unknown_classes():
    clip = still("a", 0, np.s_[:1], 0)
    with pytest.raises(InputError, match="other views"):
        PasteThings({"car": 1})(clip | {"depth": None})
    with pytest.raises(InputError, match="road"):
        PasteThings({"road": 1})(clip)
