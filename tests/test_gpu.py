"""CUDA against the CPU. `make gpu` runs these."""

import json

import numpy as np
import pytest
import torch
from support import models

from mmgvps import VPSInferencer
from mmgvps.apis.loading import load_model
from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.parallel import default_workers

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
    pytest.mark.usefixtures("scope"),
]
DEVICES = ("cpu", "cuda")
shipped = pytest.mark.parametrize("name", ["street", "synthetic"])


def step(name, device, half=False):
    """The losses and the gradient of one batch."""
    model = load_model(name)[0].to(device).train()
    clips = [models.clip(i, size=(128, 256)) | {"label_space": model.label_space} for i in (0, 1)]
    torch.manual_seed(0)
    with torch.autocast(device, torch.bfloat16, half):
        losses = model(**model.data_preprocessor(models.batch(*clips)), mode="loss")
    sum(losses.values()).backward()
    gradient = torch.cat([p.grad.flatten() for p in model.parameters() if p.requires_grad])
    return {key: loss.item() for key, loss in losses.items()}, gradient.cpu()


@shipped
def test_losses_and_gradients_agree(name, monkeypatch):
    rand = torch.rand  # each device has a generator of its own
    monkeypatch.setattr(torch, "rand", lambda *size, device=None: rand(*size).to(device))
    (wanted, slope), (losses, gradient) = (step(name, device) for device in DEVICES)
    assert losses == pytest.approx(wanted, rel=0.02, abs=1e-3)
    assert torch.cosine_similarity(gradient, slope, 0) > 0.99
    assert torch.cosine_similarity(step(name, DEVICES[1], half=True)[1], slope, 0) > 0.7


@shipped
@pytest.mark.parametrize(("precision", "share"), [("float32", 0.995), ("auto", 0.95)])
def test_maps_and_ids_agree(name, precision, share):
    frames = SyntheticStreet("test", 1, 6, size=(192, 384), exact=True).videos()[0].frames
    maps = []
    for device, own in zip(DEVICES, ("float32", precision), strict=True):
        vps = VPSInferencer(name, device=device, precision=own)
        maps.append(
            np.stack([vps.step(f.image(), depth=f.depth()).segments.dense() for f in frames])
        )
    pairs, pixels = np.unique(np.stack(maps).reshape(2, -1), axis=1, return_counts=True)
    same_class = pairs[0] % 256 == pairs[1] % 256
    # Ids may be numbered otherwise, but each segment has one partner throughout.
    kept = sum((pixels * same_class)[pairs[0] == segment].max() for segment in np.unique(pairs[0]))
    assert maps[0].max() > 255 and kept / pixels.sum() > share
    assert vps.model.runtime.recorded


def test_the_tiny_model_trains_to_its_score(tmp_path, cli):
    options = [
        "--cfg-options",
        "train_cfg.val_interval=2000",
        f"train_dataloader.num_workers={default_workers()}",
    ]
    cli("train", models.TINY, "--work-dir", tmp_path, *options)
    cli("test", models.TINY, tmp_path / "iter_2000.pth", "--work-dir", tmp_path / "test")
    (scores,) = (tmp_path / "test").glob("*/2*.json")
    assert json.loads(scores.read_text())["VPQ"] > 72  # `synthetic` has 76.4
