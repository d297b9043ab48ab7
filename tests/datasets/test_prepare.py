import json
import os
import shutil

import numpy as np
import pytest
from support import trees

from mmgvps.datasets import cache
from mmgvps.datasets.video_dataset import VideoDataset
from mmgvps.errors import InputError
from mmgvps.geometry.flow import DIS
from mmgvps.geometry.stereo import SGBM
from mmgvps.structures.camera import Camera

pytestmark = pytest.mark.usefixtures("scope")
LOAD = [{"type": "LoadClip", "depth": True, "flow": True}]
CLIPS = (("train", [1]), ("val", [2]))


def load(root, reader="CityscapesVps", **options):
    return VideoDataset({"type": reader, "root": root}, LOAD, **options)


def test_a_raw_download_becomes_a_cache_and_is_left_alone(tmp_path, cli):
    root = trees.cityscapes_vps(tmp_path / "data", clips=CLIPS)
    before = trees.snapshot(tmp_path / "data")
    assert "34 files were made" in cli("prepare", "cityscapes-vps", root, "--cache", tmp_path / "c")
    assert trees.snapshot(tmp_path / "data") == before

    shutil.rmtree(tmp_path / "data/rightImg8bit_sequence")
    dataset = load(root, cache=tmp_path / "c")
    clip, (old, new) = dataset[3], trees.shots()[2:4]
    depths = [
        Camera(trees.FOCAL, trees.BASELINE).depth(SGBM()(s.left[..., ::-1], s.right[..., ::-1]))
        for s in trees.shots()
    ]
    assert clip["depth"] == pytest.approx(depths[3] * (depths[3] < 511), abs=1 / 255)
    flow = DIS("medium")(old.left[..., ::-1], new.left[..., ::-1])
    assert clip["flow"].vectors == pytest.approx(flow.vectors, abs=1 / 30)
    assert clip["flow"].direction == "backward"
    assert np.array_equal(clip["truth"].dense() % 256, new.classes)
    sample = np.stack(depths)[:, ::8, ::8]
    sample *= sample <= 500
    assert dataset.metainfo["depth_stats"] == pytest.approx([sample.mean(), sample.std()], abs=0.01)


def test_all_that_is_missing_is_listed_before_any_work(tmp_path, cli, capsys):
    from mmgvps.cli.main import main

    root = trees.cityscapes_vps(tmp_path, clips=CLIPS)
    shutil.rmtree(tmp_path / "rightImg8bit_sequence")
    shutil.rmtree(tmp_path / "gtFine")
    assert main(["prepare", "cityscapes-vps", str(root)]) == 1
    listed = [line for line in capsys.readouterr().err.splitlines() if line.startswith("missing: ")]
    assert (len(listed), sum("gtFine" in line for line in listed)) == (16, 4)
    assert not (root / "mmgvps_cache").exists()


def test_an_interrupted_run_resumes_to_the_same_cache(tmp_path, cli, monkeypatch):
    from mmgvps.cli.main import main

    root = trees.step(tmp_path / "data")
    cli("prepare", "kitti-step", root, "--cache", tmp_path / "whole")
    write_flow, calls = cache.write_flow, []

    def interrupted(path, flow):
        calls.append(path)
        if len(calls) >= 4:
            raise KeyboardInterrupt
        write_flow(path, flow)

    with monkeypatch.context() as patch:
        patch.setattr(cache, "write_flow", interrupted)
        assert main(["prepare", "kitti-step", str(root)]) == 130
    with pytest.raises(InputError, match="not complete"):
        load(root, "KittiStep")
    done = len(list((root / "mmgvps_cache").rglob("*.png")))
    assert 0 < done < 22
    assert f"{22 - done} files" in cli("prepare", "kitti-step", root)
    assert trees.snapshot(root / "mmgvps_cache") == trees.snapshot(tmp_path / "whole")
    assert " 0 files" in cli("prepare", "kitti-step", root)

    changed = root / "images_right/val/0000/000002.png"
    os.utime(changed, (2**32, 2**32))
    assert " 1 files" in cli("prepare", "kitti-step", root)


def test_other_settings_are_noticed(tmp_path, cli):
    root = trees.step(tmp_path, lengths=(2,))
    cli("prepare", "kitti-step", root)
    before = trees.snapshot(root)
    other = ("prepare", "kitti-step", root, "--flow-estimator", "DIS", "direction=forward")
    assert "was made with flow" in cli(*other, fails=True)
    assert trees.snapshot(root) == before
    assert " 2 files" in cli(*other, "--overwrite")
    assert load(root, "KittiStep")[1]["flow"].direction == "forward"
    assert "is not a cache" in cli(
        "prepare", "kitti-step", root, "--cache", root / "images", fails=True
    )
    assert "no estimator" in cli("prepare", "kitti-step", root, "--stereo", "Magic", fails=True)
    assert "speed" in cli("prepare", "kitti-step", root, "--stereo", "SGBM", "speed=1", fails=True)

    manifest = root / "mmgvps_cache/manifest.json"
    trees.save(manifest, json.loads(manifest.read_text()) | {"format": 2})
    with pytest.raises(InputError, match="newer"):
        load(root, "KittiStep")


def test_raft_stereo_and_raft_output_is_read(tmp_path, cli):
    root = trees.cityscapes_vps(tmp_path, prepared=True, clips=[("val", [1])])
    for folder in ("disparity", "flow"):
        (tmp_path / folder).mkdir()
    for i, image in enumerate(sorted((root / "val/img").iterdir())):
        np.save(tmp_path / f"disparity/{image.stem}.npy", np.full(trees.SIZE, -5.12))
        np.save(tmp_path / f"flow/{image.stem}_opticalflow.npy", np.full((*trees.SIZE, 2), i))
    given = ("--disparity", tmp_path / "disparity", "--flow", tmp_path / "flow")
    cli("prepare", "cityscapes-vps", root, "--splits", "val", *given)
    clip = load(root)[4]
    assert np.unique(clip["depth"]).tolist() == [10]
    assert (np.unique(clip["flow"].vectors).tolist(), clip["flow"].direction) == ([3], "forward")


@pytest.mark.parametrize(
    ("name", "write", "files"),
    [
        ("cityscapes", trees.cityscapes, 12),
        ("cityscapes-dvps", trees.dvps, 22),
        ("kitti-step", trees.kitti_download, 22),
        ("motchallenge-step", trees.motchallenge, 10),
        ("vipseg", trees.vipseg, 10),
        ("coco", trees.coco, 10),
    ],
)
def test_every_data_set_can_be_prepared(tmp_path, cli, name, write, files):
    assert f"12 frames are ready; {files} files" in cli("prepare", name, write(tmp_path))


def test_given_files_must_belong_to_one_frame(tmp_path, cli):
    root = trees.step(tmp_path / "data", lengths=(1, 1), splits=["val"])
    folder = trees.save(tmp_path / "depth/000000.png", np.zeros(trees.SIZE)).parent  # a preview
    np.save(folder / "000000.npy", np.ones(trees.SIZE))
    command = ("prepare", "kitti-step", root, "--splits", "val", "--depth", folder)
    assert "000000.npy: fits both 0000 and 0001" in cli(*command, fails=True)
    np.save(folder / "000000_disparity.npy", np.ones(trees.SIZE))
    assert "the same frame" in cli(*command, fails=True)
