"""What an OpenMMLab user expects to work."""

import functools
import http.server
import json
import os
import pickle
import re
import threading

import cv2
import numpy as np
import pytest
import torch
from support import models, trees
from support.shell import mim

from mmgvps import CONFIGS, VPSInferencer
from mmgvps.checkpoints.configs import load_config
from mmgvps.checkpoints.files import SHIPPED, read_checkpoint
from mmgvps.errors import InputError
from mmgvps.models.backbones.timm_backbone import TimmBackbone
from mmgvps.registry import MODELS

pytestmark = pytest.mark.usefixtures("scope")


def test_mmdets_visualiser_dump_and_metric_take_our_results(tmp_path, cli):
    root = trees.step(tmp_path / "data", (3,), ["val"])
    text = f"""
_base_ = "{CONFIGS}/gvps/{models.TINY}"
model = dict(dense_masks=True)
reader = dict(_delete_=True, type="KittiStep", root="{root}", classes="synthetic")
test_dataloader = dict(dataset=dict(reader=reader))
visualizer = dict(type="mmdet.DetLocalVisualizer", name="theirs")
custom_hooks = [dict(type="mmdet.DetVisualizationHook", draw=True, test_out_dir="drawn")]
test_evaluator = [
    dict(type="DumpResults", out_file_path="{tmp_path}/dump.pkl"),
    dict(type="mmdet.CocoMetric", metric=["bbox", "segm"]),
]
"""
    cli("test", trees.save(tmp_path / "mine.py", text), "synthetic", "--work-dir", tmp_path / "w")
    (scores,) = (json.loads(path.read_text()) for path in (tmp_path / "w").glob("*/*.json"))
    assert scores["coco/bbox_mAP_50"] > 0.01 and scores["coco/segm_mAP_50"] > 0.01
    drawn = cv2.imread(str(next((tmp_path / "w").rglob("drawn/000000.png"))))
    assert drawn.shape == (64, 256, 3) and (drawn[:, 128:] != drawn[:, :128]).mean() > 0.5
    first, *_ = pickle.loads((tmp_path / "dump.pkl").read_bytes())
    things, codes = first["pred_track_instances"], first["pred_panoptic_seg"]["sem_seg"]
    wanted = (things["labels"] + 1000 * things["instances_id"]).view(-1, 1, 1)
    assert len(wanted) and torch.equal(things["masks"], codes == wanted) and "frame" not in first


def test_masks_are_made_only_when_asked():
    model = models.tiny().eval()
    (sample,) = model.test_step(models.batch(models.clip(0), training=False))
    assert {"bboxes", "labels", "scores"} <= set(sample.pred_instances.keys())
    assert "masks" not in sample.pred_instances and sample.pred_panoptic_seg.shape == (64, 128)


@pytest.mark.parametrize(
    "part",
    ["", "backbone", "neck", "head", "head.position_branch", "head.encoder", "head.box_branch"],
)
def test_init_cfg_fills_a_part_and_no_other(part):
    init = {"type": "Pretrained", "checkpoint": "synthetic", "prefix": part or None}
    model = models.tiny(**{f"{part}__init_cfg".lstrip("_").replace(".", "__"): init})
    model.init_weights()
    stored = read_checkpoint("synthetic")[0]["state_dict"]
    for key, value in model.named_parameters():
        if value.ndim == 4:
            assert value.equal(stored[key].float()) == key.startswith(part), key


def test_every_kind_of_part_takes_init_cfg():
    ones = {"type": "Constant", "layer": "Conv2d", "val": 1}
    config = load_config("gvps_mobile_few-stills.py").model
    parts = (config.backbone.colour, config.head.kernel_branch, config.head.fine_branch)
    for part in (*parts, config.tracker):
        part.init_cfg = ones
    model = MODELS.build(config)
    model.init_weights()
    convolutions = (model.backbone.colour[0].network.conv_stem, model.head.fine_branch.kernels)
    assert all((c.weight == 1).all() for c in (*convolutions, model.head.kernel_branch.out))


def test_a_url_is_loaded_as_safely_as_a_file(tmp_path, cli, monkeypatch):
    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    torch.save({"state_dict": Code()}, tmp_path / "bad.pth")
    (tmp_path / "good.safetensors").write_bytes(SHIPPED["synthetic"].read_bytes())
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        train = ("train", models.TINY, "--work-dir", tmp_path / "w", "--cfg-options", *models.QUICK)
        assert "bad.pth: is not a checkpoint" in cli(*train, f"load_from={url}/bad.pth", fails=True)
        assert "404" in cli(*train, f"load_from={url}/absent.pth", fails=True)
        cli(*train, f"load_from={url}/good.safetensors", "optim_wrapper.optimizer.lr=0")
        server.shutdown()
    tuned, start = (
        read_checkpoint(n)[0]["state_dict"] for n in (tmp_path / "w/iter_2.pth", "synthetic")
    )
    assert tuned["head.class_kernels"].equal(start["head.class_kernels"].float())
    assert not (tmp_path / "ran").exists()


def test_analyze_logs_plots_a_training_that_validated(tmp_path, cli):
    options = (*models.QUICK, "train_cfg.max_iters=4", "default_hooks.logger.interval=1")
    cli("train", models.TINY, "--work-dir", tmp_path, "--cfg-options", *options)
    (log,) = tmp_path.glob("*/vis_data/scalars.json")
    assert "val/VPQ" in log.read_text()
    mim(
        tmp_path,
        "run",
        "mmdet",
        "analyze_logs",
        "plot_curve",
        log,
        "--keys",
        "loss",
        "--out",
        "a.png",
    )
    assert cv2.imread(str(tmp_path / "a.png")).std() > 0


def test_a_shipped_model_comes_with_its_config_and_its_size(tmp_path, cli):
    cli("get", "street", "--out", tmp_path)
    assert "exists already" in cli("get", "street", "--out", tmp_path, fails=True)
    image = trees.shots()[0].left
    mine = VPSInferencer(tmp_path / "street.py", tmp_path / "street.safetensors")
    assert np.array_equal(mine.step(image).classes, VPSInferencer().step(image).classes)
    counts = [
        re.findall(r"all +([\d,]+) parameters +([\d.]+)", cli("info", name, "--size", 256, width))[
            0
        ]
        for name, width in (("street", 256), (tmp_path / "street.py", 512))
    ]
    assert counts[0][0] == counts[1][0] == "3,725,109"
    assert float(counts[1][1]) == pytest.approx(2 * float(counts[0][1]), rel=0.02)


@pytest.mark.parametrize("name", ["test_vit", "test_convnext", "swin_tiny_patch4_window7_224"])
@pytest.mark.parametrize("frozen", [False, True])
def test_any_family_gives_the_four_strides(name, frozen):
    backbone = TimmBackbone(name, frozen=frozen)
    levels = backbone(torch.randn(1, 3, 64, 192))
    expected = [(1, c, 16 >> i, 48 >> i) for i, c in enumerate(backbone.channels)]
    assert [tuple(level.shape) for level in levels] == expected
    assert any(p.requires_grad for p in backbone.network.parameters()) != frozen
    with pytest.raises(InputError, match="has no"):
        TimmBackbone(name, frozen=["conv_stem"])


def test_a_part_without_its_base_class_is_told_so():
    with pytest.raises(InputError, match=r"ReLU must derive from .*Tracker"):
        models.tiny(tracker={"_delete_": True, "type": "ReLU"})
