"""With the real networks, which are downloaded on first use."""

import json

import numpy as np
import pytest
import torch
from support import trees

from mmgvps.errors import InputError
from mmgvps.io.label_maps import read_step
from mmgvps.labelling import detector, hub


def test_plain_attention_equals_torchs():
    query, key, value = torch.randn(3, 2, 4, 1500, 16, generator=torch.manual_seed(0))
    plain, _ = hub._attend(None, *(x.bfloat16() for x in (query, key, value)))
    assert torch.allclose(plain.float(), hub._attend(None, query, key, value)[0], atol=0.03)


def test_one_line_says_what_is_missing(tmp_path, monkeypatch, cli):
    image = trees.save(tmp_path / "a.png", trees.shots()[0].left)
    command = ("label", image, "--out", tmp_path / "set")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "hf download no/such --local-dir" in cli(*command, "--backbone", "no/such", fails=True)
    assert str(tmp_path) in cli(*command, "--backbone", tmp_path, fails=True)
    assert "a.png: " in cli(*command, "--decoder", image, fails=True)
    monkeypatch.setattr(hub, "find_spec", lambda _: None)
    assert 'pip install ".[label]"' in cli(*command, fails=True)
    assert not (tmp_path / "set").exists()


def test_a_network_of_another_kind_is_refused():
    with pytest.raises(InputError, match="sam2"):
        hub.load_network("Dinov2Model", "facebook/sam2.1-hiera-tiny", torch.device("cpu"))


def test_tiles_cover_the_row_of_the_small_things():
    small = detector.Box(np.array([0, 390, 9, 410]), 0)
    assert list(detector._tiles([small], (1000, 2000))) == [
        (x, 85, 900, 630) for x in (0, 550, 1100)
    ]


def test_real_stills_are_labelled_well_with_and_without_boxes(data, tmp_path, cli):
    root = data / "kitti_stills"
    (image,) = sorted(root.glob("images/val/*/*"))[:1]
    truth = read_step(root / "panoptic_maps/val" / image.parent.name / f"{image.stem}.png")
    segments, areas, boxes = truth.regions()
    cars = (segments & 255 == 13) & (segments >> 8 > 0) & (areas > 1000)
    annotations = [
        {"image_id": 0, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1], "track_id": s >> 8}
        for s, (x1, y1, x2, y2) in zip(segments[cars].tolist(), boxes[cars].tolist(), strict=True)
    ]
    images = [{"id": 0, "file_name": image.name, "height": truth.shape[0], "width": truth.shape[1]}]
    content = {
        "images": images,
        "annotations": annotations,
        "categories": [{"id": 1, "name": "car"}],
    }
    for name, options in (
        ("found", ()),
        ("given", ("--boxes", trees.save(tmp_path / "b", content))),
    ):
        cli("label", image, "--out", tmp_path / name, *options)
        (path,) = (tmp_path / name).glob("panoptic_maps/train/*/*.png")
        ours, theirs = read_step(path).dense(), truth.dense()
        assert (ours & 255 == theirs & 255)[theirs < 11].mean() > 0.85 and cars.any()
        for car in segments[cars]:
            match = car if options else np.bincount(ours[theirs == car]).argmax()
            a, b = ours == match, theirs == car
            assert match & 255 == 13 and (a & b).sum() > 0.75 * (a | b).sum()
        (teacher,) = json.loads((tmp_path / name / "model_labelled.json").read_text())["teachers"]
        licences = {model["name"]: model.get("licence") for model in teacher}
        assert licences["facebook/dinov2-base"] == "apache-2.0"
        assert ("facebook/detr-resnet-50" in licences) == (not options)


def test_a_decoder_learns_ones_own_classes(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("mmgvps.labelling.features.PIXELS", 140 * 280)
    monkeypatch.setattr("mmgvps.labelling.masks.PIXELS", (128 * 256,) * 2)
    names = ["ground", "above"]
    trees.save(
        tmp_path / "classes.json", [{"id": i, "name": n, "isthing": 0} for i, n in enumerate(names)]
    )
    first, *_, last = trees.shots()
    trees.save(tmp_path / "images/train/a.png", first.left)
    trees.save(tmp_path / "annotations/train/a.png", first.classes > 1)
    decoder = tmp_path / "mine.safetensors"
    fit = ("fit-decoder", tmp_path, "--dataset", "class-masks", "--out", decoder, "--steps", 40)
    cli(*fit)
    assert "exists already" in cli(*fit, fails=True)
    image = trees.save(tmp_path / "b.png", last.left)
    cli("label", image, "--decoder", decoder, "--out", tmp_path / "set")
    labels = read_step(tmp_path / "set/panoptic_maps/train/b/b.png").dense()
    assert (labels == (last.classes > 1)).mean() > 0.85
