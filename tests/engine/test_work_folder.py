"""Training replaces nothing unasked, refuses doubtful labels, and fine-tunes to something."""

import shutil

import numpy as np
import pytest
import torch
from support import models, trees

from mmgvps import CONFIGS
from mmgvps.checkpoints import files as checkpoints
from mmgvps.checkpoints.configs import load_config
from mmgvps.io.classes import load_classes
from mmgvps.registry import MODELS


def own_config(folder):
    return trees.save(folder / "mine.py", f'_base_ = "{CONFIGS}/gvps/{models.TINY}"  # my notes')


def checkpoints_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.pth")}


def test_a_second_run_replaces_the_first_only_when_asked(tmp_path, cli):
    config = own_config(tmp_path)
    text = config.read_text()
    train = ("train", config, "--work-dir", tmp_path, "--cfg-options", *models.QUICK)
    cli(*train, "train_cfg.max_iters=4")
    first = checkpoints_in(tmp_path)
    assert config.read_text() == text and {"iter_2.pth", "iter_4.pth"} < first.keys()

    earlier = tmp_path / "iter_2.pth"
    assert "--overwrite" in cli(*train, fails=True)
    assert "iter_4.pth of an earlier" in cli(*train, "--resume", earlier, fails=True)
    assert "would replace it" in cli(*train, f"load_from={earlier}", "--overwrite", fails=True)
    assert "has 8 classes" in cli(*train, "model.classes=cityscapes", "--overwrite", fails=True)
    assert checkpoints_in(tmp_path) == first

    cli(*train, "train_cfg.max_iters=1", "--overwrite")
    assert checkpoints_in(tmp_path).keys() == {"iter_1.pth", "best_VPQ_iter_1.pth"}


def test_testing_replaces_no_file(tmp_path, cli):
    notes = trees.save(tmp_path / "pictures/0000/000000.png", "mine")
    test = (
        "test",
        models.TINY,
        "synthetic",
        "--work-dir",
        tmp_path,
        "--cfg-options",
        *models.QUICK,
    )
    assert "0000: exists" in cli(*test, "--show-dir", tmp_path / "pictures", fails=True)
    assert "not an earlier report" in cli(*test, f"test_evaluator.json_file={notes}", fails=True)
    assert notes.read_text() == "mine"


def test_prepare_never_replaces_the_depth_that_it_is_given(tmp_path, cli):
    root = trees.step(tmp_path, (2,))
    cli("prepare", "kitti-step", root)
    depth = root / "mmgvps_cache/depth/train"
    command = ("prepare", "kitti-step", root, "--depth", depth, "--overwrite")
    assert "replace this input" in cli(*command, fails=True) and any(depth.rglob("*.png"))


@pytest.fixture
def mine(tmp_path, monkeypatch, cli):
    """Runs the template on a small data set, with no way to download."""
    monkeypatch.chdir(tmp_path)
    trees.step(tmp_path / "data/mine", (3,))
    trees.save(tmp_path / "data/mine/classes.json", load_classes("synthetic").to_records())
    monkeypatch.setattr("timm.models._builder.load_pretrained", None)
    command = ("train", "gvps_own-data.py", "--work-dir", "work", "--cfg-options")
    return lambda *options, **expect: cli(*command, "train_cfg.max_iters=2", *options, **expect)


def test_a_fine_tune_keeps_the_rows_of_known_classes(mine, tmp_path):
    records = load_classes("synthetic").to_records()
    records[0]["name"] = "runway"
    trees.save(tmp_path / "data/mine/classes.json", records)
    mine("optim_wrapper.optimizer.lr=0")
    street = checkpoints.read_checkpoint("street")[0]["state_dict"]
    tuned = checkpoints.read_checkpoint("work/best_VPQ_iter_2.pth")[0]["state_dict"]
    # Things first. Ours are person, car, runway, sidewalk, building, pole, vegetation and sky.
    ours, theirs = np.array([0, 1, 3, 4, 5, 6, 7]), np.array([0, 2, 9, 10, 13, 16, 18])
    for key, here, there in (
        ("semantic.weight", np.r_[ours, 8], np.r_[theirs, 19]),  # and void
        ("things.weight", ours[:2], theirs[:2]),
    ):
        assert tuned[f"head.{key}"][here].equal(street[f"head.{key}"][there].float())
    assert not tuned["head.semantic.bias"][2].any()


def test_the_papers_head_carries_its_rows_too():
    config = load_config("gvps_mobile_few-stills.py").model
    known, model = (
        MODELS.build(config | {"classes": name}) for name in ("cityscapes", "synthetic")
    )
    weights = {key: torch.rand(value.shape) for key, value in known.state_dict().items()}
    carried = checkpoints.carry_classes(weights, known.label_space, model)
    theirs = np.array([0, 2, 8, 9, 10, 13, 16, 18])
    for key, rows in (
        ("class_kernels", theirs),
        ("fine_branch.centres.weight", theirs[:2]),
        ("position_branch.out.bias", np.r_[0, 2, theirs + 8]),
    ):
        assert carried[f"head.{key}"].equal(weights[f"head.{key}"][rows])


def test_a_short_fine_tune_saves_what_it_learnt(mine):
    mine("train_cfg.max_iters=16", "train_dataloader.batch_size=2")
    saved = checkpoints.read_checkpoint("work/iter_16.pth")[0]
    key, start = "head.merge.conv.weight", checkpoints.read_checkpoint("street")[0]
    raw, averaged = saved["ema_state_dict"][f"module.{key}"], saved["state_dict"][key]
    assert (averaged - raw).norm() < 0.3 * (start["state_dict"][key] - raw).norm()


def test_a_part_that_the_checkpoint_does_not_fill_is_still_initialised(mine):
    with pytest.raises(TypeError, match="NoneType"):  # the download that `mine` took away
        mine("skip_weights=[backbone.colour]")


def relabel(root, change):
    for split in ("train", "val"):
        for i, shot in enumerate(trees.shots()[:3]):
            trees.save(root / f"data/mine/panoptic_maps/{split}/0000/{i:06}.png", change(shot))


@pytest.mark.parametrize(
    "change",
    [
        lambda shot: shot.classes,
        lambda shot: np.dstack([shot.classes] * 3),
        lambda shot: trees.step_png(shot.classes, 0 * shot.tracks),
    ],
    ids=["grey", "grey as RGB", "no tracks"],
)
def test_labels_without_objects_are_refused_or_train_as_stuff(mine, tmp_path, change):
    relabel(tmp_path, change)
    assert "000000.png: its things have no track" in mine(fails=True)
    stuff = [record | {"isthing": 0} for record in load_classes("synthetic").to_records()]
    trees.save(tmp_path / "data/mine/classes.json", stuff)
    assert "VPQ_st" in mine() and (tmp_path / "work/best_VPQ_iter_2.pth").is_file()


def test_a_validation_without_labels_is_refused_before_training(mine, tmp_path, cli):
    shutil.rmtree(tmp_path / "data/mine/panoptic_maps/val")
    assert "split 'val' has no labels" in mine(fails=True)
    assert not list(tmp_path.glob("work/*.pth"))
    test = ("test", "gvps_street.py", "street", "--data-root", "data/mine")
    assert "has no labels" in cli(*test, fails=True)


@pytest.mark.parametrize(
    ("config", "root", "cause"),
    [
        ("gvps_street.py", "nowhere", "nowhere: no such folder"),
        ("gvps_street.py", ".", "holds no images"),
        ("gvps_own-data.py", ".", "classes.json"),
        ("gvps_r50_vipseg.py", ".", "panoVIPSeg_categories.json"),
        (models.TINY, ".", "takes no --data-root"),
        ("mmseg_stuff-kernels.py", ".", "no reader of ours"),
    ],
)
def test_a_wrong_root_is_one_line(tmp_path, monkeypatch, cli, config, root, cause):
    monkeypatch.chdir(tmp_path)
    assert cause in cli("train", config, "--data-root", root, fails=True)


def test_the_coco_config_has_the_released_recipe():
    config = load_config("panoptic-fcn-d2_r50_coco.py")
    loaders = (config.train_dataloader, config.val_dataloader, config.test_dataloader)
    assert [each.dataset.reader.split for each in loaders] == ["train2017", "val2017", "val2017"]
    resize = {"type": "ResizeSides", "short": 800, "long": 1333}
    assert all(resize in each.dataset.pipeline for each in loaders)
    assert config.model.head.size_ranges[::4] == [(1, 64), (256, 2048)]
    optimiser = config.optim_wrapper
    assert (optimiser.optimizer.lr, optimiser.clip_grad.clip_value) == (0.01, 35)
