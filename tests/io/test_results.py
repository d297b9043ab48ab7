import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle
from support import trees

from mmgvps.errors import InputError
from mmgvps.io.classes import NAMED
from mmgvps.io.label_maps import read_step
from mmgvps.io.results import WRITERS, FrameSegments
from mmgvps.structures.panoptic import Runs


def counts(mask):
    return rle.encode(np.asfortranarray(mask))["counts"].decode()


def write(folder, name, maps, video="0002"):
    writer = WRITERS[name](folder, NAMED["cityscapes"])
    for i, segments in enumerate(maps):
        writer.write(
            FrameSegments(video, f"{i:06}", i, Runs.of(np.asarray(segments, np.uint32)), {})
        )
    writer.finish(writer.entries)


@pytest.mark.parametrize("track", [1, 256, 1000, 16778, 65535])
def test_track_ids_survive(tmp_path, track):
    segments = [[[0, 255, track * 256 + 13, track * 256 + 13]]]
    write(tmp_path, "step", segments)
    png = np.array(Image.open(tmp_path / "panoptic_maps/0002/000000.png"))
    assert png[0, :3].tolist() == [[0, 0, 0], [255, 0, 0], [13, track // 256, track % 256]]

    write(tmp_path, "vipseg", segments)
    (video,) = json.loads((tmp_path / "pred.json").read_text())["annotations"]
    road, car = video["annotations"][0]["segments_info"]
    ids = np.array(Image.open(tmp_path / "pan_pred/0002/000000.png"))[0] @ [1, 256, 65536]
    assert ids.tolist() == [road["id"], 0, car["id"], car["id"]]
    assert (car["id"] // 256, car["category_id"], car["area"], car["bbox"]) == (
        track,
        13,
        2,
        [2, 0, 2, 1],
    )
    assert road["id"] > 0


def test_track_70000_survives_or_is_refused(tmp_path):
    segments = [[[0, 70000 * 256 + 13]]]
    for name in ("cityscapes-vps", "vipseg"):
        with pytest.raises(InputError, match="70000"):
            write(tmp_path, name, segments)
    assert not trees.snapshot(tmp_path)
    write(tmp_path, "mots", segments)
    assert (tmp_path / "mots/0002.txt").read_text().startswith("0 70000 1 1 2 ")
    write(tmp_path, "step", segments)
    (path,) = tmp_path.glob("panoptic_maps/*/*.png")
    assert np.array(Image.open(path)).tolist() == [[[0, 0, 0, 255], [13, 17, 112, 254]]]
    assert read_step(path).dense().tolist() == segments[0]


def test_mots_masks_are_pycocotools_own(tmp_path):
    segments = np.random.choice([0, 256 + 13, 512 + 11, 768 + 14], (9, 7))
    write(tmp_path, "mots", [segments])
    expected = [
        f"0 {track} {kind} 9 7 "
        + rle.encode(np.asfortranarray(segments // 256 == track))["counts"].decode()
        for track, kind in ((1, 1), (2, 2))
    ]
    assert (tmp_path / "mots/0002.txt").read_text().splitlines() == expected


def test_trackeval_scores_our_mots_text(tmp_path):
    import trackeval

    maps = [shot.segments for shot in trees.shots()]
    lines = [
        f"{i} {1000 + s // 256} 1 64 128 {counts(m == s)}\n"
        for i, m in enumerate(maps)
        for s in np.unique(m[m % 256 == 13])
    ]
    trees.save(tmp_path / "truth/label_02/0002.txt", "".join(lines))
    # One car takes a new id halfway.
    car = np.bincount(maps[3][maps[3] % 256 == 13]).argmax()
    write(
        tmp_path / "trackers/ours",
        "mots",
        maps[:3] + [np.where(m == car, 5000 * 256 + 13, m) for m in maps[3:]],
    )
    dataset = trackeval.datasets.KittiMOTS(
        {
            "GT_FOLDER": str(tmp_path / "truth"),
            "TRACKERS_FOLDER": str(tmp_path / "trackers"),
            "TRACKER_SUB_FOLDER": "mots",
            "SEQ_INFO": {"0002": 6},
        }
    )
    sequence = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("ours", "0002"), "car")
    scores = trackeval.metrics.CLEAR().eval_sequence(sequence)
    assert [scores[key] for key in ("CLR_TP", "CLR_FP", "CLR_FN", "IDSW")] == [len(lines), 0, 0, 1]
    assert scores["MOTP"] == 1


def test_trackeval_reads_our_mot_text_from_frame_1(tmp_path):
    import trackeval

    maps = np.zeros((2, 9, 9))
    maps[0, 2:6, 1:4] = maps[1, 3:7, 2:5] = 7 * 256 + 11
    write(tmp_path / "trackers/ours", "mot", maps)
    trees.save(tmp_path / "truth/0002/gt/gt.txt", "1,1,2,3,3,4,1,1,1\n2,1,3,4,3,4,1,1,1\n")
    folders = {"GT_FOLDER": str(tmp_path / "truth"), "TRACKERS_FOLDER": str(tmp_path / "trackers")}
    layout = {"TRACKER_SUB_FOLDER": "mot", "SEQ_INFO": {"0002": 2}, "SKIP_SPLIT_FOL": True}
    dataset = trackeval.datasets.MotChallenge2DBox(folders | layout)
    raw = dataset.get_raw_seq_data("ours", "0002")
    scores = trackeval.metrics.CLEAR().eval_sequence(
        dataset.get_preprocessed_seq_data(raw, "pedestrian")
    )
    assert (scores["MOTA"], scores["MOTP"]) == (1, 1)


def test_pycocotools_reads_our_instances(tmp_path):
    from pycocotools.coco import COCO

    segments = np.random.choice([0, 256 + 13, 70000 * 256 + 11], (2, 9, 7))
    write(tmp_path, "coco", segments)
    coco = COCO(tmp_path / "coco/0002.json")
    assert coco.imgs[2]["file_name"] == "frame_000001.png" and coco.cats[13]["name"] == "car"
    assert len(coco.anns) == 4
    for each in coco.anns.values():
        mask = segments[each["image_id"] - 1] == each["track_id"] * 256 + each["category_id"]
        assert np.array_equal(coco.annToMask(each), mask) and each["area"] == mask.sum()
        assert rle.toBbox(each["segmentation"]).tolist() == each["bbox"]
