import json
from functools import partial

import numpy as np
import pytest
from support import trees

from mmgvps.datasets.readers.catalogue import READERS
from mmgvps.errors import InputError
from mmgvps.io.results import FrameSegments, StepWriter

LAYOUTS = {
    "step": ("kitti-step", trees.step, lambda shot: shot.classes),
    "kitti download": ("kitti-step", trees.kitti_download, lambda shot: shot.classes),
    "motchallenge": ("motchallenge-step", trees.motchallenge, lambda shot: 4 * shot.is_thing),
    "stills": ("cityscapes", trees.cityscapes, lambda shot: shot.classes),
    "vps raw": ("cityscapes-vps", trees.cityscapes_vps, lambda shot: shot.classes),
    "vps prepared": (
        "cityscapes-vps",
        partial(trees.cityscapes_vps, prepared=True),
        lambda shot: shot.classes,
    ),
    "dvps": ("cityscapes-dvps", trees.dvps, lambda shot: shot.classes),
    "vipseg": ("vipseg", trees.vipseg, lambda shot: 3 * shot.classes + 1),
    "coco": ("coco", trees.coco, lambda shot: 3 * shot.classes + 1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_back_the_street(tmp_path, cli, layout):
    name, write, classes_of = LAYOUTS[layout]
    root = write(tmp_path / "data")
    reader = READERS[name](root, "val")
    frames = [(video.name, frame) for video in reader.videos() for frame in video.frames]
    writer, pairs = StepWriter(tmp_path / "out", reader.label_space), set()
    for (video, frame), shot in zip(frames, trees.shots(), strict=True):
        truth = frame.truth().map(reader.label_space.conform)
        assert np.array_equal(truth.dense() % 256, classes_of(shot))
        assert np.array_equal(reader.label_space.is_instance(truth.dense()), shot.is_thing)
        assert np.abs(frame.image()[..., ::-1] - shot.left.astype(int)).mean() < 8
        if frame.depth:
            near = (shot.depth > 0) & (shot.depth < 50)
            assert frame.depth()[near] == pytest.approx(shot.depth[near], rel=0.01)
        elif frame.right:
            assert np.array_equal(frame.right()[..., ::-1], shot.right)
            assert frame.camera().baseline == pytest.approx(trees.BASELINE)
        pairs |= set(zip((truth.dense() >> 8).flat, shot.tracks.flat, strict=True))
        writer.write(FrameSegments(video, frame.name, 0, truth, {}))
    assert len(pairs) == len({ours for ours, _ in pairs}) == len({true for _, true in pairs})
    assert READERS[name](root, "train").videos()

    cli("eval", root, tmp_path / "out", "--dataset", name, "--json", tmp_path / "r.json")
    report = json.loads((tmp_path / "r.json").read_text())
    assert [report[key] for key in ("VPQ", "VPQ_th", "VPQ_st", "STQ", "AQ")] == [100] * 5


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_wrong_split_or_root_says_what_is_there(tmp_path, layout):
    name, write, _ = LAYOUTS[layout]
    root = write(tmp_path)
    with pytest.raises(InputError, match=r"valid.*train"):
        READERS[name](root, "valid").videos()
    with pytest.raises(InputError, match=rf"nowhere.*holds.*{next(root.iterdir()).name}"):
        READERS[name](root / "nowhere", "val").videos()


def test_the_papers_split_takes_every_eighth_clip(tmp_path):
    stems = [f"{clip:04}_{j:04}_ulm_000000_{j:06}" for clip in range(3, 403) for j in range(6)]
    trees.save(
        tmp_path / "panoptic_im_train_city_vps.json", {"images": [{"id": s} for s in stems[::-1]]}
    )
    train, held = (
        [video.name for video in READERS["cityscapes-vps"](tmp_path, split).videos()]
        for split in ("train350", "holdout50")
    )
    assert (len(train), len(held), held[:2]) == (350, 50, ["0010", "0018"])
    assert not set(train) & set(held)


def test_raw_labels_follow_the_benchmarks_rules(tmp_path):
    stem = "0001_0001_ulm_000000_000004"
    trees.save(tmp_path / "panoptic_im_val_city_vps.json", {"images": [{"id": stem}]})
    colours = trees.COLOURS[[[13, 13, 0, 13, 0, 0, 11, 8]]]
    colours[0, -1] += 1
    trees.save(tmp_path / f"val/cls/{stem}_a.png", colours)
    trees.save(
        tmp_path / f"val/inst/{stem}_b.png",
        np.array([[1000] * 3 + [26, 7001, 0, 24000, 0]]),
        np.uint16,
    )
    truth = READERS["cityscapes-vps"](tmp_path).videos()[0].frames[0].truth().dense()[0]
    assert (truth % 256).tolist() == [13, 13, 13, 255, 0, 0, 11, 255]
    assert (truth // 256).tolist() == [13000] * 3 + [0, 0, 0, 11000, 0]


def test_cityscapes_groups_are_crowds_and_caravans_void(tmp_path):
    path = tmp_path / "gtFine/val/ulm/ulm_000000_000019_gtFine_instanceIds.png"
    trees.save(path, np.array([[26, 26000, 29001, 4]]), np.uint16)
    reader = READERS["cityscapes"](tmp_path)
    truth = reader.videos()[0].frames[0].truth().map(reader.label_space.conform)
    assert truth.dense().tolist() == [[13, 26000 * 256 + 13, 255, 255]]


def test_real_mots_text_and_pngs_agree(data):
    pngs = READERS["kitti-mots"](data / "kitti_clip").videos()[0]
    texts = {v.name: v for v in READERS["kitti-mots"](data / "kitti_mots_tracks").videos()}["0001"]
    assert (pngs.name, texts.name, len(pngs.frames)) == ("0001", "0001", 21)
    for i in (0, 20):
        assert np.array_equal(pngs.frames[i].truth().dense(), texts.frames[i].truth().dense())
