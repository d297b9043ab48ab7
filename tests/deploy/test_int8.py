import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import models
from torch import nn

from mmgvps import VPSInferencer
from mmgvps.apis.calibrating import calibrate
from mmgvps.checkpoints import files as checkpoints
from mmgvps.deploy import int8
from mmgvps.errors import InputError

pytestmark = pytest.mark.skipif(not int8.available(torch.device("cpu")), reason="needs an x86 CPU")

WIRINGS = {
    "chain": lambda a, b, c, x: c(F.relu(b(a(x).relu()), inplace=True)),
    "residual": lambda a, b, c, x: c((b(y := a(x).relu_()) + y).relu_()),
    "signed residual": lambda a, b, c, x: c((y := a(x)) + b(y)) + y,
    "two branches": lambda a, b, c, x: c(a(x) + b(x)),
    "float addend": lambda a, b, c, x: c((x + a(x)).relu()) + b(x).relu(),
    "rectified first": lambda a, b, c, x: c(a(x).relu() + b(x).relu()),
    "read twice": lambda a, b, c, x: b((y := a(x)).relu()) - c(y) * y.sigmoid(),
    "rectified after it was read": lambda a, b, c, x: b(y := a(x)) + c(y.relu_()) + y,
    "broadcast": lambda a, b, c, x: c(a(x) + b(x).mean((2, 3), True))[:, :4] / 2,
    "resized": lambda a, b, c, x: torch.cat(
        [c(F.interpolate(a(x), scale_factor=2)), b(x).repeat(1, 1, 2, 2)], 1
    ),
}


@pytest.mark.parametrize("wiring", WIRINGS.values(), ids=WIRINGS)
@torch.no_grad()
def test_any_wiring_gives_what_floats_give(wiring):
    torch.manual_seed(0)
    convs = nn.ModuleList(
        [nn.Conv2d(16, 16, 3, padding=2, dilation=2), nn.Conv2d(16, 16, 3, padding=1, groups=16)]
    ).append(nn.Conv2d(16, 16, 1, bias=False))
    images = [torch.randn(1, 16, *size) for size in ((20, 24), (9, 31))]
    wanted = [wiring(*convs, image) for image in images]
    int8.quantise(convs, int8.calibrate(convs, lambda: wiring(*convs, images[0])))
    for image, floats in zip(images, wanted, strict=True):
        kept = image.clone()
        error = (int8.as_floats(wiring(*convs, image)) - floats).std() / floats.std()
        assert 0 < error < 0.05 and torch.equal(image, kept)


def test_rounding_keeps_each_kernels_sum():
    weights = torch.tensor([0.4, 0.3, 0.2, 0.1]).view(1, 1, 2, 2) + 5
    assert int8._rounded(weights).flatten().tolist() == [6, 5, 5, 5]
    assert int8._rounded(torch.tensor([-1.6, 2.4]).view(1, 2, 1, 1)).flatten().tolist() == [-2, 2]


def test_sums_do_not_overflow_without_vnni():
    script = """import torch; from mmgvps.deploy import int8
torch.manual_seed(0)
for inputs, groups in ((64, 1), (3, 1), (16, 16)):
    convs = torch.nn.Sequential(torch.nn.Conv2d(inputs, 16, 3, groups=groups, bias=False))
    convs[0].weight.data.uniform_(0, 1).pow_(2)
    wanted = convs(brightest := torch.ones(1, inputs, 8, 8))
    int8.quantise(convs, {"0": (0, 1)})
    torch.testing.assert_close(convs(brightest).float(), wanted, rtol=0.01, atol=0)"""
    limited = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert subprocess.run([sys.executable, "-c", script], env=limited).returncode == 0


def test_street_runs_in_int8_and_agrees_on_real_frames(data):
    full, default, asked = (
        np.stack(
            [
                r.classes
                for r in VPSInferencer(device="cpu", precision=p)(
                    data / "kitti_clip/images/val/0001", every=3
                )
            ]
        )
        for p in ("float32", "auto", "int8")
    )
    assert 0.975 < (full == default).mean() < 1 and np.array_equal(default, asked)


def test_calibrating_makes_int8_the_default_and_keeps_the_weights(tmp_path):
    content, recipe = checkpoints.read_checkpoint("street")
    path, image = tmp_path / "own.safetensors", tmp_path / "still.png"
    checkpoints.write_safetensors(path, content["state_dict"], recipe | {"ranges": {}})
    with pytest.raises(InputError, match="--calibrate"):
        VPSInferencer(path, precision="int8")
    cv2.imwrite(str(image), models.clip(size=(192, 384))["img"])
    assert 0.9 < calibrate(path, [image]) < 1
    assert any(
        isinstance(m, int8.Int8Conv) for m in VPSInferencer(path, device="cpu").model.modules()
    )
    torch.testing.assert_close(
        checkpoints.read_checkpoint(path)[0]["state_dict"], content["state_dict"]
    )
    checkpoints.write_safetensors(path, content["state_dict"], recipe | {"ranges": {"a": [1, 0]}})
    with pytest.raises(InputError, match=r"own\.safetensors: has the range"):
        VPSInferencer(path)
