"""Runs the commands and code of the manual, on small data and with short trainings."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import torch
from support import models, trees
from support.detectron2 import released
from support.shell import mim

from mmgvps import VPSInferencer
from mmgvps.checkpoints.configs import load_config
from mmgvps.io.classes import load_classes
from mmgvps.io.video_writer import VideoWriter

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Some pages go on from where others end.
JOURNEYS = [["README"], ["extending"], ["data", "evaluation"]]
JOURNEYS += [[name] for name in ("predict", "metres", "labelling", "training", "mixing", "paper")]
TESTED_ELSEWHERE = ("make ", "--launcher", "mmgvps benchmark")
WITHOUT_MIM = ("data", "labelling", "paper", "training")  # it runs their like on other pages
SHORT = ["train_cfg.max_iters=2", "train_cfg.val_interval=2"]
ON_FILES = [*SHORT, "train_dataloader.batch_size=2", "model.backbone.colour.pretrained=False"]
ON_FILES += ["train_dataloader.persistent_workers=False"]
ON_FILES += [f"{stage}_dataloader.num_workers=0" for stage in ("train", "val", "test")]


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.M | re.S)


def shortened(line):
    line = re.sub(r"(?<!VPQ_)iter_\d+", "iter_2", line)
    words = [str(*Path().glob(w)) if "*" in w else w for w in shlex.split(line, comments=True)]
    if words[1] == "test" and "projects/" in line:
        return [*words, "--cfg-options", *models.QUICK]
    if words[1] == "fit-decoder":
        return [*words, "--steps", "2", "--copies", "0"]
    if words[1] != "train":
        return words
    if "synthetic" in line or "mmdet_" in line:
        options = models.QUICK if "synthetic" in line else SHORT
    else:
        options = ON_FILES + ["model.backbone.depth.pretrained=False"] * ("r50" in line)
    return [*words, *["--cfg-options"] * ("--cfg-options" not in words), *options]


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """The files that the manual speaks of."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "configs").symlink_to(ROOT / "configs")
    (tmp_path / "projects").symlink_to(ROOT / "projects")
    trees.save(tmp_path / "calib.json", trees.cityscapes_camera())
    for i, shot in enumerate(trees.shots()[:3]):
        trees.save(tmp_path / f"left/{i}.png", shot.left)
        trees.save(tmp_path / f"right/{i}.png", shot.right)
    movie = VideoWriter(tmp_path / "drive.mp4", 10)
    for shot in trees.shots(3):
        movie.write(shot.left)
    movie.close()
    shutil.copy(tmp_path / "drive.mp4", tmp_path / "other.mp4")
    (tmp_path / "corrected.json").symlink_to("data/draft/annotations/instances_train.json")
    trees.cityscapes_vps(tmp_path / "data")
    trees.cityscapes(tmp_path / "data/cityscapes")
    trees.step(tmp_path / "data/mine")
    trees.step(tmp_path / "data/kitti_step")
    trees.save(tmp_path / "data/mine/classes.json", load_classes("synthetic").to_records())
    shutil.copytree(tmp_path / "data/mine/panoptic_maps/val", tmp_path / "results/panoptic_maps")
    torch.save({"model": released(8, 19, 256)}, tmp_path / "model_final.pth")
    return tmp_path


@pytest.mark.parametrize("names", JOURNEYS, ids="-".join)
def test_the_commands_run(names, desk, cli):
    pages = {page.stem: page for page in PAGES}
    if "labelling" in names:
        shutil.rmtree(desk / "data/mine")  # this page makes it
    for language, code in (block for name in names for block in blocks(pages[name])):
        if code.startswith("_base_"):
            assert load_config(trees.save(desk / "own.py", code)).model
        elif language == "python":
            exec(code, {})
        else:
            for line in code.splitlines():
                if not any(words in line for words in TESTED_ELSEWHERE):
                    program, *arguments = shortened(line)
                    if program == "mim" and names[0] in WITHOUT_MIM and arguments[0] != "run":
                        cli(*(word for word in arguments if word not in ("mmgvps", "--checkpoint")))
                    else:
                        mim(desk, *arguments) if program == "mim" else cli(*arguments)
    if "extending" in names:  # the export holds the weights that the tracker needs outside it
        config = "projects/learnt_tracker/learnt-tracker_synthetic.py"
        vps = VPSInferencer(config, "tracker/iter_2.pth", calib="calib.json", precision="float32")
        exported = VPSInferencer(config, "tracker.onnx", calib="calib.json")
        assert exported.model.tracker.embed[0].weight.equal(vps.model.tracker.embed[0].weight)
        ids = [
            [[t.id for t in r.tracks] for r in each("left", "right")] for each in (vps, exported)
        ]
        assert ids[0] == ids[1] and all(ids[0])
    for checkpoint in desk.rglob("*.pth"):  # they take gigabytes
        checkpoint.unlink()


def test_every_page_with_commands_is_on_a_journey():
    with_commands = {page.stem for page in PAGES if blocks(page)}
    assert with_commands == {name for names in JOURNEYS for name in names}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
