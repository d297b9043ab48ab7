"""Training and testing, in this process and through the real mim."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support import models, trees
from support.shell import mim

from mmgvps import CONFIGS, VPSInferencer
from mmgvps.checkpoints import files as checkpoints
from mmgvps.checkpoints.configs import load_config
from mmgvps.datasets.video_dataset import VideoDataset
from mmgvps.errors import InputError


def train(cli, folder, *options, **expect):
    return cli(
        "train",
        models.TINY,
        "--work-dir",
        folder,
        "--cfg-options",
        *models.QUICK,
        *options,
        **expect,
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    config = f"configs/gvps/{models.TINY}"
    log = mim(
        folder, "train", "mmgvps", config, "--work-dir", folder, "--cfg-options", *models.QUICK
    )
    assert re.search(r"Iter\(val\).* VPQ: ", log)
    return folder


def step_config(folder, root, configs="mmgvps::"):
    """A user's own config, outside the repository."""
    text = f"""
_base_ = "{configs}gvps/{models.TINY}"
reader = dict(_delete_=True, type="KittiStep", root="{root}", classes="synthetic")
train_dataloader = dict(batch_size=2, dataset=dict(reader=dict(reader, split="train")))
val_dataloader = dict(dataset=dict(reader=reader))
test_dataloader = dict(dataset=dict(reader=reader))
"""
    return trees.save(folder / "mine.py", text)


def test_mim_tests_the_best_checkpoint(trained):
    best = trained / "best_VPQ_iter_2.pth"
    log = mim(
        trained, "test", "mmgvps", models.TINY, "--checkpoint", best, "--cfg-options", *models.QUICK
    )
    assert "Synthetic street protocol: 4 frames of 2 videos" in log


def test_the_python_api_loads_a_checkpoint(trained):
    clip = models.clip(0)
    results = [
        VPSInferencer(*arguments).step(clip["img"], depth=clip["depth"]).classes
        for arguments in ([trained / "iter_2.pth"], [models.TINY, trained / "iter_2.pth"])
    ]
    assert results[0].shape == (64, 128) and (results[0] == results[1]).all()


def test_resuming_late_loads_no_past_batch(trained, tmp_path, cli, monkeypatch):
    checkpoint, _ = checkpoints.read_checkpoint(trained / "iter_2.pth")
    checkpoint["meta"]["iter"] = 30_000
    checkpoint["meta"]["config"] = "raise SystemExit('the checkpoint ran code')"
    elsewhere = trees.save(tmp_path / "other run/best_VPQ_iter_2.pth", "keep")
    checkpoint["message_hub"]["runtime_info"].update(best_ckpt=str(elsewhere), best_score=-1)
    torch.save(checkpoint, tmp_path / "iter_30000.pth")
    trees.save(tmp_path / "last_checkpoint", "/moved/since/iter_30000.pth")
    loads, get = [], VideoDataset.__getitem__
    monkeypatch.setattr(
        VideoDataset, "__getitem__", lambda self, i: loads.append(i) or get(self, i)
    )
    train(cli, tmp_path, "train_cfg.max_iters=30002", "--resume", "--amp")
    assert len(loads) == 2 * 2 + 4
    resumed, _ = checkpoints.read_checkpoint(tmp_path / "iter_30002.pth")
    assert resumed["optimizer"]["state"][0]["step"] == 4
    assert elsewhere.is_file() and (tmp_path / "best_VPQ_iter_30002.pth").is_file()


def test_a_failed_save_leaves_the_last_checkpoint(trained, tmp_path, cli, monkeypatch):
    for name in ("iter_2.pth", "last_checkpoint"):
        shutil.copy(trained / name, tmp_path)

    def fill_disk(checkpoint, path, **options):
        Path(path).write_bytes(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr("mmengine.runner.runner.save_checkpoint", fill_disk)
    assert "No space" in train(cli, tmp_path, "train_cfg.max_iters=4", "--resume", fails=True)
    assert [path.name for path in tmp_path.glob("*.pth")] == ["iter_2.pth"]
    assert (tmp_path / "last_checkpoint").read_text().endswith("iter_2.pth")


def test_fine_tuning_may_skip_only_what_the_config_names(trained, tmp_path, cli):
    checkpoint, _ = checkpoints.read_checkpoint(trained / "iter_2.pth")
    weights = {k: v for k, v in checkpoint["state_dict"].items() if not k.startswith("neck.")}
    torch.save(checkpoint | {"state_dict": weights}, tmp_path / "pre.pth")
    start = (f"load_from={tmp_path / 'pre.pth'}", "optim_wrapper.optimizer.lr=0")
    assert re.search(r"pre\.pth: .*lacks neck", train(cli, tmp_path, *start, fails=True))
    train(cli, tmp_path, *start, "skip_weights=[neck]")
    tuned, _ = checkpoints.read_checkpoint(tmp_path / "iter_2.pth")
    assert tuned["state_dict"]["head.class_kernels"].equal(weights["head.class_kernels"])
    options = ("--work-dir", tmp_path, "--cfg-options", "skip_weights=[neck]")
    assert "lacks neck" in cli("test", models.TINY, tmp_path / "pre.pth", *options, fails=True)


def test_other_classes_are_refused_with_both_values(trained, tmp_path, cli):
    other = "model.classes=cityscapes"
    assert re.search(
        "model has 19 classes.*data has 8 classes", train(cli, tmp_path, other, fails=True)
    )
    command = ("test", models.TINY, trained / "iter_2.pth", "--work-dir", tmp_path, "--cfg-options")
    assert re.search("trained on 8 classes.*model has 19", cli(*command, other, fails=True))
    assert "test data has" in cli(*command, "model.classes=motchallenge-step", fails=True)


class Runs:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


def test_a_checkpoint_cannot_run_code(tmp_path):
    marker = tmp_path / "ran"
    for call in ((os.mkdir, (str(marker),)), (getattr, (torch.Size, "__base__"))):
        torch.save({"state_dict": {}, "meta": Runs(*call)}, tmp_path / "a.pth")
        with pytest.raises(InputError, match=r"a\.pth: .*could run code"):
            VPSInferencer(tmp_path / "a.pth")
    assert not marker.exists()


@pytest.mark.parametrize("name", ["a.pth", "a.safetensors"])
@pytest.mark.parametrize("content", ["", "not weights"])
def test_a_file_that_is_no_checkpoint_is_named(tmp_path, name, content):
    with pytest.raises(InputError, match=name):
        VPSInferencer(trees.save(tmp_path / name, content))


@pytest.mark.parametrize("lengths", [(2, 3, 40), (3,)])
def test_two_processes_give_one_processs_scores(tmp_path, cli, lengths):
    config = step_config(tmp_path, trees.step(tmp_path / "data", lengths, ["val"]), f"{CONFIGS}/")
    weights = checkpoints.SHIPPED["synthetic"]

    def into(name):
        report = f"test_evaluator.json_file={tmp_path / name / 'report.json'}"
        return "--format", "vipseg", "--out", tmp_path / name, "--cfg-options", report

    launch = ("--launcher", "pytorch", "--gpus", 2)
    mim(tmp_path, "test", "mmgvps", config, "--checkpoint", weights, *launch, *into("two"))
    cli("test", config, weights, "--work-dir", tmp_path / "work", *into("one"))
    report = json.loads((tmp_path / "one/report.json").read_text())
    assert report["frames"] == sum(lengths) and report["VPQ"] > 5
    assert trees.snapshot(tmp_path / "one") == trees.snapshot(tmp_path / "two")


def test_results_are_gathered_with_patience(monkeypatch):
    from mmgvps.evaluation import metrics

    monkeypatch.setattr(metrics, "is_distributed", lambda: True)
    monkeypatch.setattr(metrics, "new_group", lambda **options: options)
    monkeypatch.setattr(metrics, "_patient_group", metrics._patient_group.__wrapped__)
    groups = []
    monkeypatch.setattr(metrics, "all_gather_object", lambda _, group: groups.append(group) or [])
    metrics.VPQMetric().evaluate(0)
    assert groups[0]["backend"] == "gloo" and groups[0]["timeout"].days >= 1


def test_two_processes_train_and_validate(tmp_path):
    config = step_config(tmp_path, trees.step(tmp_path / "data", (3,)))
    launch = ("--launcher", "pytorch", "--gpus", 2, "--work-dir", tmp_path)
    log = mim(
        tmp_path, "train", "mmgvps", config, *launch, "--cfg-options", "train_cfg.max_iters=3"
    )
    assert "3 frames of 1 videos" in log
    assert (tmp_path / "best_VPQ_iter_3.pth").is_file()


def test_the_slurm_launcher_on_two_processes(tmp_path):
    """Stands in for a cluster with the variables that srun sets."""
    import socket

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    shared = {"SLURM_NTASKS": "2", "SLURM_NODELIST": "localhost", "CUDA_VISIBLE_DEVICES": ""}
    shared |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "OMP_NUM_THREADS": "1"}
    script = "import sys; from mmgvps.cli.main import main; sys.exit(main())"
    command = [
        sys.executable,
        "-c",
        script,
        "test",
        models.TINY,
        "synthetic",
        "--launcher",
        "slurm",
    ]
    command += ["--work-dir", tmp_path, "--cfg-options", *models.QUICK]
    ranks = [
        subprocess.Popen(
            command,
            env=os.environ | shared | {"SLURM_PROCID": rank, "SLURM_LOCALID": rank},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    logs = [rank.communicate(timeout=300)[0] for rank in ranks]
    assert [rank.returncode for rank in ranks] == [0, 0]
    assert "4 frames of 2 videos" in logs[0] and "[2/2]" in logs[0]


def test_from_the_download_to_a_submission(tmp_path, cli):
    """The three commands of the manual, with the paper's config shrunk to the tiny model."""
    root = trees.cityscapes_vps(tmp_path)
    text = f"""
_base_ = "{CONFIGS}/gvps/gvps_r50_cityscapes-vps.py"
model = dict({load_config(models.TINY).model.to_dict()!r}, _delete_=True, classes="cityscapes")
model["data_preprocessor"]["depth_stats"] = "prepared"
train_cfg = dict(max_iters=2)
train_dataloader = dict(batch_size=2, num_workers=1)
val_dataloader = dict(num_workers=0)
test_dataloader = dict(num_workers=1)
"""
    config = trees.save(tmp_path / "small.py", text)
    common = ("--data-root", root, "--work-dir", tmp_path / "w")
    assert "run mmgvps prepare" in cli("train", config, *common, fails=True)
    cli("prepare", "cityscapes-vps", root, "--splits", "train", "val", "test")
    cli("train", config, *common)
    weights = tmp_path / "w/iter_2.pth"
    statistics = json.loads((root / "mmgvps_cache/manifest.json").read_text())["depth_stats"]
    stored = checkpoints.read_checkpoint(weights)[0]["state_dict"]["data_preprocessor.depth_norm"]
    assert stored.tolist() == pytest.approx(statistics)

    test = ("test", config, weights, *common, "--format", "cityscapes-vps")
    cli(*test, "--cfg-options", f"test_evaluator.json_file={tmp_path / 'a.json'}")
    cli(
        "eval",
        root,
        tmp_path / "w/results",
        "--dataset",
        "cityscapes-vps",
        "--json",
        tmp_path / "b.json",
    )
    online, offline = (json.loads((tmp_path / name).read_text()) for name in ("a.json", "b.json"))
    assert online["per_class"] == offline["per_class"] and online["mIoU"] > 0
    assert "exists already" in cli(*test, fails=True)
    cli(*test, "--split", "test", "--out", tmp_path / "server")
    assert len(list((tmp_path / "server/pan_pred").glob("0010_*.png"))) == 6


@pytest.mark.parametrize("native", [True, False])
def test_half_precision_accumulation_and_tensorboard_by_config(tmp_path, cli, monkeypatch, native):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    text = f"""
_base_ = "{CONFIGS}/gvps/{models.TINY}"
optim_wrapper = dict(type="Bf16OptimWrapper", accumulative_counts=2)
board = dict(type="TensorboardVisBackend")
visualizer = dict(type="Visualizer", name="{native}", vis_backends=[board])
"""
    dtypes, forward = set(), torch.nn.BatchNorm2d.forward
    monkeypatch.setattr(
        torch.nn.BatchNorm2d, "forward", lambda s, x: dtypes.add(x.dtype) or forward(s, x)
    )
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    config = trees.save(tmp_path / "mine.py", text)
    cli("train", config, "--work-dir", tmp_path, "--cfg-options", *models.QUICK)
    assert (torch.bfloat16 in dtypes) == native
    state = checkpoints.read_checkpoint(tmp_path / "iter_2.pth")[0]["optimizer"]["state"]
    assert state[0]["step"] == 1
    events = EventAccumulator(str(next(tmp_path.glob("*/vis_data")))).Reload()
    assert {"loss", "val/VPQ"} <= set(events.Tags()["scalars"])


def test_training_stops_early_when_vpq_stalls(tmp_path, cli):
    hook = dict(
        load_config("gvps_v5_r50_cityscapes-vps.py").custom_hooks[0], patience=1, min_delta=50
    )
    text = f'_base_ = "{CONFIGS}/gvps/{models.TINY}"\ncustom_hooks = [{hook!r}]'
    options = [*models.QUICK, "train_cfg.max_iters=50", "default_hooks.checkpoint.max_keep_ckpts=9"]
    cli(
        "train",
        trees.save(tmp_path / "mine.py", text),
        "--work-dir",
        tmp_path,
        "--cfg-options",
        *options,
    )
    assert sorted(path.name for path in tmp_path.glob("iter_*")) == ["iter_2.pth", "iter_4.pth"]
