import numpy as np
import pytest
from pycocotools import mask as rle
from support import trees

from mmgvps.datasets.readers.mots import KittiMots
from mmgvps.evaluation.offline import evaluate
from mmgvps.evaluation.tracking import SCORES


def spoiled(rng):
    """Two videos of drifting boxes, as the text of the truth and of a careless tracker."""
    for video in ("0002", "0006"):
        boxes, steps = rng.uniform(0, 40, (8, 2)), rng.normal(0, 1.5, (8, 2))
        ids, texts = np.arange(8) + 1, ["", ""]
        for frame in range(14):
            ids = np.where(rng.random(8) < 0.1, rng.permutation(8) + 8 * frame + 9, ids)
            for side, numbers in enumerate((np.arange(8) + 1, ids)):
                pixels = np.zeros((48, 64), int)
                places = (boxes + frame * steps + side * rng.normal(0, 1.7, (8, 2))).clip(0, 44)
                for row, (y, x) in enumerate(places.astype(int)):
                    if rng.random() > 0.15:
                        pixels[y : y + 11, x : x + 13] = 1000 * (1 + row % 2) + numbers[row]
                if not side:
                    pixels[:12, :20] = 10_000
                for id_ in np.unique(pixels)[1:]:
                    counts = rle.encode(np.asfortranarray(pixels == id_))["counts"].decode()
                    texts[side] += f"{frame} {id_} {id_ // 1000} 48 64 {counts}\n"
        yield video, *texts


@pytest.mark.parametrize("seed", range(4))
def test_scores_equal_trackevals(tmp_path, seed):
    import trackeval

    for video, truth, ours in spoiled(np.random.default_rng(seed)):
        trees.save(tmp_path / f"truth/label_02/{video}.txt", truth)
        trees.save(tmp_path / f"trackers/ours/mots/{video}.txt", ours)
    report = evaluate(KittiMots(tmp_path / "truth/label_02"), tmp_path / "trackers/ours")
    folders = {"GT_FOLDER": str(tmp_path / "truth"), "TRACKERS_FOLDER": str(tmp_path / "trackers")}
    videos = {"0002": 14, "0006": 14}
    dataset = trackeval.datasets.KittiMOTS(
        folders | {"TRACKER_SUB_FOLDER": "mots", "SEQ_INFO": videos}
    )
    for name, their_name in (("car", "car"), ("person", "pedestrian")):
        raw = {video: dataset.get_raw_seq_data("ours", video) for video in videos}
        data = {video: dataset.get_preprocessed_seq_data(raw[video], their_name) for video in raw}
        theirs = {}
        for metric in (
            trackeval.metrics.HOTA(),
            trackeval.metrics.CLEAR(),
            trackeval.metrics.Identity(),
        ):
            theirs |= metric.combine_sequences({v: metric.eval_sequence(data[v]) for v in data})
        expected = [100 * np.mean(theirs[score.replace("sMOTSA", "sMOTA")]) for score in SCORES]
        assert [report["per_class"][name][score] for score in SCORES] == pytest.approx(expected)
        assert theirs["IDSW"] and 10 < expected[0] < 90
    assert report["HOTA"] == pytest.approx(
        np.mean([row["HOTA"] for row in report["per_class"].values()])
    )
