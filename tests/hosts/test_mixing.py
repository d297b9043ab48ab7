import json
import re

import cv2
import numpy as np
import pytest
import torch
from mmdet.structures import DetDataSample
from mmdet.structures.mask import BitmapMasks
from mmengine.structures import InstanceData, PixelData
from support import models, trees
from support.shell import mim

from mmgvps import VPSInferencer, config_file
from mmgvps.checkpoints.configs import load_config
from mmgvps.errors import InputError
from mmgvps.hosts.labels import panoptic_codes
from mmgvps.hosts.metric import PQMetric
from mmgvps.hosts.tracked import build_detector
from mmgvps.registry import MODELS

pytestmark = pytest.mark.usefixtures("scope")
SHORT = ["train_cfg.max_iters=2", "train_cfg.val_interval=2"]
SHORT += [f"{stage}_dataloader.dataset.count=4" for stage in ("train", "val")]
STEPS = 60
LEARN = [f"train_cfg.max_iters={STEPS}", "train_dataloader.batch_size=2"]
TRACKED = "gvps_tracked-mask2former.py"


@pytest.mark.parametrize(
    ("host", "name", "score", "least"),
    [
        ("mmdet", "mmdet_kernel-head_instances.py", "coco/segm_mAP_50", 0.02),
        ("mmdet", "mmdet_kernel-head_panoptic.py", "PQ_st", 20),
        ("mmdet", "mmdet_fcos_colour-depth.py", "coco/bbox_mAP_50", 0.02),
        ("mmsegmentation", "mmseg_stuff-kernels.py", "mIoU", 30),
    ],
)
def test_it_trains_under_its_hosts_script(host, name, score, least, tmp_path, cli, monkeypatch):
    """The config is a user's own, which inherits from ours."""
    eager = "dict(score_thr=0.0, centre_thr=0.0, mask_thr=0.3, max_things=4)"
    text = f'_base_ = __import__("mmgvps").config_file("{name}")\n'
    text += f"model = dict(test_cfg={eager if 'kernel-head' in name else 'dict(score_thr=0.0)'})"
    config = trees.save(tmp_path / "mine.py", text)
    log = mim(tmp_path, "train", host, config, "--work-dir", "w", "--cfg-options", *SHORT)
    assert re.search(rf"Iter\(val\).* {score}: ", log)
    monkeypatch.chdir(tmp_path)
    # Two steps score 0, so it goes on for a while under our script.
    cli("train", config, "--work-dir", "more", "--cfg-options", *LEARN)
    cli("test", config, f"more/iter_{STEPS}.pth", "--work-dir", "t")
    (scores,) = (tmp_path / "t").glob("*/*.json")
    assert json.loads(scores.read_text())[score] > least


def labelled():
    masks = np.array([[[0, 1, 0, 0, 0]], [[1, 1, 1, 0, 0]]], np.uint8)
    things = InstanceData(labels=torch.tensor([0, 1]), masks=BitmapMasks(masks, 1, 5))
    semantic = PixelData(sem_seg=torch.tensor([[[1, 0, 1, 7, 255]]], dtype=torch.uint8))
    return DetDataSample(gt_instances=things, gt_sem_seg=semantic, metainfo={"img_path": "a.png"})


def test_the_smaller_of_two_masks_keeps_their_shared_pixels():
    assert panoptic_codes(labelled().to_dict(), 8).tolist() == [[2001, 1000, 2001, 7, 8]]


def test_panoptic_quality_by_hand():
    sample, metric = labelled(), PQMetric("synthetic")
    sample.pred_panoptic_seg = PixelData(sem_seg=torch.tensor([[[5001, 5001, 5001, 7, 7]]]))
    metric.process(None, [sample.to_dict()])
    scores = metric.evaluate(1)
    assert (scores["PQ_th"], scores["PQ_st"]) == pytest.approx((100 / 3, 100))


def test_a_stock_checkpoint_is_loaded_as_it_is_and_tracked(tmp_path):
    config = load_config(TRACKED).model
    stock = build_detector(config.detector, config.base)
    torch.save({"state_dict": stock.state_dict()}, tmp_path / "stock.pth")
    vps = VPSInferencer(config_file(TRACKED), tmp_path / "stock.pth")
    assert torch.equal(vps.model.backbone.conv1.weight, stock.backbone.conv1.weight)

    def detect(inputs, samples):  # numbers the two cars the other way round each time
        codes = torch.full((1, 64, 128), 2, dtype=torch.int)
        codes[:, :20, :20], codes[:, 40:, 90:] = numbers
        numbers.reverse()
        return [DetDataSample(pred_panoptic_seg=PixelData(sem_seg=codes))]

    numbers, vps.model._detect, image = [3001, 9001], detect, models.clip()["img"]
    first, second = vps.step(image), vps.step(image)
    assert [(t.id, t.class_name, t.area) for t in second.tracks] == [
        (1, "car", 400),
        (2, "car", 912),
    ]
    assert np.array_equal(first.track_ids, second.track_ids) and second.classes[30, 50] == 0


def test_a_detector_with_other_classes_is_refused():
    with pytest.raises(InputError, match=r"\(2, 6\) thing and stuff classes, but not 19"):
        MODELS.build(dict(load_config(TRACKED).model, classes="cityscapes"))


def test_a_base_outside_mmdets_configs_is_not_run(tmp_path):
    program = trees.save(tmp_path / "other.py", f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    for base in (str(program), "../" * 20 + str(program)):
        with pytest.raises(InputError, match="not among mmdet's configs"):
            build_detector({}, base)
    assert not (tmp_path / "ran").exists()


def test_a_tracked_detector_is_scored_and_its_checkpoint_predicts(tmp_path, cli):
    log = cli("train", TRACKED, "--work-dir", tmp_path, "--cfg-options", *models.QUICK)
    assert re.search(r"Iter\(val\).* VPQ: ", log)
    result = VPSInferencer(tmp_path / "iter_2.pth").step(models.clip(size=(50, 70))["img"])
    assert result.classes.shape == (50, 70)


def test_tracks_are_drawn_beside_the_truth(tmp_path, cli):
    options = ["--cfg-options", "test_dataloader.dataset.reader.clips=1"]
    text = f"""
_base_ = "{config_file(models.TINY)}"
custom_hooks = [dict(type="ShowTracks", interval=3)]
visualizer = dict(type="Visualizer", name="shown", vis_backends=[dict(type="LocalVisBackend")])
"""
    backend = trees.save(tmp_path / "shown.py", text)
    cli(
        "test", backend, "synthetic", "--work-dir", tmp_path, "--show-dir", tmp_path / "s", *options
    )
    pictures = [cv2.imread(str(path)) for path in sorted((tmp_path / "s/0000").iterdir())]
    truth, prediction = np.split(np.stack(pictures), 2, 2)
    assert truth.shape == (6, 192, 384, 3) and 0.8 < (truth == prediction).mean() < 1
    sent = sorted(tmp_path.glob("*/vis_data/vis_image/*.png"))
    assert len(sent) == 2 and np.array_equal(cv2.imread(str(sent[0])), pictures[0])


def test_mim_lists_searches_and_runs(tmp_path):
    assert "mmgvps" in mim(tmp_path, "list")
    listing = mim(tmp_path, "search", "mmgvps", "--display-width", 200)
    assert "gvps_v3_r50_cityscapes-vps" in listing
    card = mim(tmp_path, "search", "mmgvps", "--config", "gvps_tiny_synthetic")
    assert re.search(r"synthetic street/vpq +76\.4\n", card)
    assert re.search(r"weight +mmgvps/weights/synthetic\.safetensors\n", card)
    mim(tmp_path, "run", "mmgvps", "browse", models.TINY, "--out", "pairs", "--count", 2)
    pictures = [cv2.imread(str(path)) for path in (tmp_path / "pairs").iterdir()]
    assert len(pictures) == 2 and all(picture.shape[1] == 2 * 258 for picture in pictures)
