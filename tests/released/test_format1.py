"""What the first release stored opens, and gives the results that it gave."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support import trees

from mmgvps.checkpoints import files as checkpoints
from mmgvps.datasets.video_dataset import VideoDataset
from mmgvps.io.label_maps import read_step

STORED = Path(__file__).parent / "format1"
DATA = STORED / "data"


@pytest.mark.parametrize(
    ("model", "results"),
    [
        ("training.pth", "results"),
        ("exported.onnx", "results"),
        ("published.safetensors", "published_results"),
    ],
)
def test_a_model_gives_the_same_results(tmp_path, cli, model, results):
    stereo = ("--right", DATA / "images_right/train/0000", "--calib", DATA / "calib/0000.txt")
    options = ("--fps", 10, "--precision", "float32", "--model", STORED / model, "--out", tmp_path)
    cli("predict", DATA / "images/train/0000", *stereo, *options)
    for path in (STORED / results).rglob("*.png"):
        now = read_step(tmp_path / path.relative_to(STORED / results))
        assert (now.dense() == read_step(path).dense()).mean() > 0.999
    lines = ((f / "0000.jsonl").read_text().splitlines() for f in (STORED / results, tmp_path))
    for then, now in zip(*(map(json.loads, each) for each in lines), strict=True):
        assert then["tracks"]
        for before, after in zip(then.pop("tracks"), now["tracks"], strict=True):
            before.pop("velocity", None)  # measured anew, and absent where it is uncertain
            if before["area"] < 20 and "position" not in after:
                before.pop("position", None)
            for key, value in before.items():
                assert after[key] == (
                    value if key == "class_name" else pytest.approx(value, 0.01, 0.01)
                )
        assert then.items() <= now.items()


def test_a_training_resumes(tmp_path, cli, monkeypatch):
    # With AVX2, oneDNN corrupts the heap when a strided 1x1 convolution of under 8 channels learns.
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    options = ("--work-dir", tmp_path, "--cfg-options", "train_cfg.max_iters=401")
    cli("train", STORED / "nano.py", "--resume", STORED / "training.pth", *options)
    resumed, _ = checkpoints.read_checkpoint(tmp_path / "iter_401.pth")
    assert resumed["optimizer"]["state"][0]["step"] == 401


def test_a_cache_is_read_and_counts_as_finished(tmp_path, cli, scope):
    root = shutil.copytree(DATA, tmp_path / "data")
    for path in (root / "mmgvps_cache").rglob("*.png"):
        path.touch()  # git keeps no times
    before = trees.snapshot(root)
    prepare = ("prepare", "kitti-step", root, "--splits", "train", "--classes", "synthetic")
    assert "0 files were made" in cli(*prepare) and trees.snapshot(root) == before

    reader = {"type": "KittiStep", "root": root, "split": "train", "classes": "synthetic"}
    load = [{"type": "LoadClip", "depth": True, "flow": True}]
    cached = VideoDataset(reader, load)[1]
    shutil.rmtree(root / "mmgvps_cache")
    load.append({"type": "EstimateDepth", "estimator": {"type": "SGBM"}})
    load.append({"type": "EstimateFlow", "estimator": {"type": "DIS", "preset": "medium"}})
    fresh = VideoDataset(reader, load)[1]
    assert np.isclose(cached["depth"], fresh["depth"], atol=0.01).mean() > 0.95
    assert np.isclose(cached["flow"].vectors, fresh["flow"].vectors, atol=0.1).mean() > 0.95
    assert cached["camera"] == fresh["camera"]


def test_results_score_the_same_and_their_report_may_be_replaced(tmp_path, cli):
    report = shutil.copy(STORED / "results/report.json", tmp_path)
    dataset = ("--dataset", "kitti-step", "--split", "train", "--classes", "synthetic")
    cli("eval", DATA, STORED / "results", *dataset, "--json", report)
    then, now = (json.loads(Path(p).read_text()) for p in (STORED / "results/report.json", report))
    for name, row in then.pop("per_class").items():
        assert row.items() <= now["per_class"][name].items()
    assert then["VPQ"] > 50 and then.items() <= now.items()
