import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support import trees

from mmgvps.datasets.readers.catalogue import READERS
from mmgvps.io.results import WRITERS, FrameSegments


@pytest.fixture
def evaluate(cli, tmp_path):
    def run(truth, prediction, dataset, *options):
        cli(
            "eval", truth, prediction, "--dataset", dataset, "--json", tmp_path / "r.json", *options
        )
        return json.loads((tmp_path / "r.json").read_text())

    return run


def write_truth(reader, folder, name):
    writer = WRITERS[name](folder, reader.label_space)
    for video in reader.videos():
        for i, frame in enumerate(video.frames):
            truth = frame.truth().map(reader.label_space.conform)
            writer.write(FrameSegments(video.name, frame.name, i, truth, {}))
    writer.finish(writer.entries)
    return folder


def test_vpq_equals_vpsnets_script(data, evaluate):
    cases = data / "metric_cases"
    expected = json.loads((cases / "expected.json").read_text())["cityscapes_vps"]
    report = evaluate(cases / "cityscapes_vps/gt", cases / "cityscapes_vps/pred", "cityscapes-vps")
    for key in ("VPQ", "VPQ_th", "VPQ_st"):
        assert report[key] == pytest.approx(expected[key], abs=1e-6)
    for window, row in expected["per_window"].items():
        assert list(report["per_window"][window].values()) == pytest.approx(row, abs=1e-6)


def test_the_mmengine_metric_equals_vpsnets_script(data, scope):
    from mmgvps.datasets.video_dataset import VideoDataset
    from mmgvps.evaluation.metrics import VPQMetric
    from mmgvps.evaluation.predictions import find_predictions

    cases = data / "metric_cases"
    dataset = VideoDataset({"type": "CityscapesVps", "root": cases / "cityscapes_vps/gt"}, [])
    found = find_predictions(cases / "cityscapes_vps/pred", dataset.reader.videos(), "val", False)
    metric = VPQMetric()
    metric.dataset_meta = dataset.metainfo
    for item in dataset.items:
        video, frame = item["video"], item["frame"]
        truth = frame.truth().map(dataset.reader.label_space.conform)
        sample = {"video": video, "frame_name": frame.name, "truth": truth}
        metric.process(None, [sample | {"prediction": found.sources[video, frame.name]()}])
    scores = metric.evaluate(len(dataset))
    expected = json.loads((cases / "expected.json").read_text())["cityscapes_vps"]
    for key in ("VPQ", "VPQ_th", "VPQ_st"):
        assert scores[key] == pytest.approx(expected[key], abs=1e-6)


def test_stq_equals_deeplab2(data, evaluate):
    expected = json.loads((data / "metric_cases/expected.json").read_text())["kitti_step"]
    truth = data / "kitti_clip/panoptic_maps/val"
    report = evaluate(truth, data / "metric_cases/kitti_step/panoptic_maps", "kitti-step")
    assert {key: report[key] for key in expected} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("dataset", "write", "name"),
    [
        ("cityscapes-vps", trees.cityscapes_vps, "cityscapes-vps"),
        ("vipseg", trees.vipseg, "vipseg"),
        ("kitti-step", trees.step, "cityscapes-vps"),
    ],
)
def test_a_submission_of_the_truth_scores_100_twice(tmp_path, evaluate, dataset, write, name):
    root = write(tmp_path / "all/data")
    folder = write_truth(READERS[dataset](root), tmp_path / "all/out", name)
    before = trees.snapshot(tmp_path / "all")
    report = evaluate(root, folder, dataset)
    assert (report["VPQ"], report["STQ"]) == (100, 100)
    assert report["windows"] == ([1, 2, 4, 6, 8] if dataset == "vipseg" else [1, 2, 3, 4])
    assert evaluate(root, folder, dataset) == report
    assert trees.snapshot(tmp_path / "all") == before


def test_a_bad_submission_is_named(tmp_path, cli):
    root = trees.cityscapes_vps(tmp_path, clips=[("val", [1])])
    folder = write_truth(READERS["cityscapes-vps"](root), tmp_path / "out", "cityscapes-vps")
    command = ("eval", root, folder, "--dataset", "cityscapes-vps")
    entries = json.loads((folder / "pred.json").read_text())["annotations"]
    assert "not an earlier report" in cli(*command, "--json", folder / "pred.json", fails=True)
    trees.save(folder / "pred.json", {"annotations": entries[:5]})
    assert "pred.json: has 5 entries for 6" in cli(*command, fails=True)
    entries[2]["segments_info"].pop()
    trees.save(folder / "pred.json", {"annotations": entries})
    assert "000110.png: has segment ids" in cli(*command, fails=True)


def test_unlabelled_frames_are_counted_and_missing_ones_named(tmp_path, cli, evaluate):
    truth = trees.step(tmp_path) / "panoptic_maps/val"
    prediction = shutil.copytree(truth, tmp_path / "out")
    (truth / "0000/000005.png").unlink()
    report = evaluate(truth, prediction, "kitti-step")
    assert (report["frames"], report["unlabelled_predictions"]) == (5, 1)
    command = ("eval", truth, prediction, "--dataset", "kitti-step")
    trees.save(prediction / "0000/000001.png", np.zeros((8, 8, 3)))
    assert "000001.png: is 8x8" in cli(*command, fails=True)
    trees.save(prediction / "0000/000001.png", np.full((*trees.SIZE, 3), 40))
    assert "000001.png: class ids [40]" in cli(*command, fails=True)
    (prediction / "0000/000001.png").unlink()
    assert "0000/000001" in cli(*command, fails=True)


def test_the_truths_label_space_decides_what_is_a_thing(tmp_path, evaluate):
    trucks = np.full((1, 4), 14)
    trees.save(tmp_path / "truth/a/0.png", trees.step_png(trucks, np.array([[1, 1, 1, 1]])))
    trees.save(tmp_path / "out/a/0.png", trees.step_png(trucks, np.array([[1, 1, 2, 2]])))
    folders = (tmp_path / "truth", tmp_path / "out", "kitti-step")
    assert evaluate(*folders)["VPQ"] == 100
    assert evaluate(*folders, "--classes", "cityscapes")["VPQ"] == 0


@pytest.mark.parametrize("name", ["step", "mots"])
def test_mots_scores_things_only(tmp_path, evaluate, name):
    from mmgvps.io.classes import NAMED
    from mmgvps.structures.panoptic import Runs

    trees.save(tmp_path / "truth/0001/000000.png", np.array([[1000, 1000, 10000, 0, 0]]), np.uint16)
    # A hit, a car on the ignored region, a false car, and stuff.
    segments = Runs.of(np.array([[269, 269, 525, 781, 8]], np.uint32))
    WRITERS[name](tmp_path / "out", NAMED["cityscapes"]).write(
        FrameSegments("0001", "000000", 0, segments, {})
    )
    report = evaluate(tmp_path / "truth", tmp_path / "out", "kitti-mots")
    assert (report["VPQ"], report["VPQ_st"]) == (pytest.approx(100 / 1.5), None)
    assert list(report["per_class"]) == ["person", "car"]
    assert evaluate(tmp_path / "truth", tmp_path / "truth", "kitti-mots")["VPQ"] == 100


def test_eval_and_help_start_without_torch(tmp_path):
    truth = trees.step(tmp_path, lengths=(1,)) / "panoptic_maps/val"
    script = (
        "import sys; from mmgvps.cli.main import main;"
        "status = main(['eval', sys.argv[1], sys.argv[1], '--dataset', 'kitti-step']);"
        "sys.exit(status or 'torch' in sys.modules or 'mmengine' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, truth]).returncode == 0
