"""The fast forms of the network: folded, in half precision, compiled, replayed and exported."""

import numpy as np
import pytest
import torch
from support import models
from torch import nn
from torch._dynamo.testing import CompileCounter
from torch.utils._python_dispatch import TorchDispatchMode

from mmgvps import VPSInferencer
from mmgvps.checkpoints.configs import load_config
from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.deploy import cuda_graph
from mmgvps.deploy.tuning import blank_input, fold_norms, tune
from mmgvps.errors import InputError
from mmgvps.registry import MODELS

pytestmark = pytest.mark.usefixtures("scope")


def labels(vps, size=(192, 384), direction="backward"):
    vps.reset()
    frames = SyntheticStreet("test", 1, 4, size=size, exact=True, direction=direction).videos()[0]
    steps = [vps.step(f.image(), depth=f.depth(), flow=f.flow and f.flow()) for f in frames.frames]
    assert any(step.tracks for step in steps)
    return np.stack([step.segments.dense() for step in steps])


@pytest.mark.parametrize("config", ["gvps_street.py", models.TINY])
def test_folding_removes_every_batch_norm_and_keeps_the_result(config):
    model = MODELS.build(load_config(config).model).eval()
    for norm in model.modules():
        if isinstance(norm, nn.BatchNorm2d):
            for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
                values.data.uniform_(0.5, 1)
    image = blank_input(model, 64, 128).normal_()
    with torch.no_grad():
        before = model.network(image)
        tune(model, "float32")
        after = model.network(image)
    assert not any(isinstance(module, nn.BatchNorm2d) for module in model.modules())
    outputs = [[x[key] for key in ("features", "class_scores", "scores")] for x in (before, after)]
    torch.testing.assert_close(*outputs, atol=1e-3, rtol=1e-3)


def test_a_convolution_that_also_feeds_a_shortcut_is_not_folded():
    layers = nn.Sequential(nn.Conv2d(1, 1, 1), nn.BatchNorm2d(1)).eval()
    fold_norms(layers, lambda: layers[1](x := layers[0](torch.ones(1, 1, 2, 2))) + x)
    assert isinstance(layers[1], nn.BatchNorm2d)


def test_half_precision_agrees_with_full():
    full, half = (labels(VPSInferencer("synthetic", precision=p)) for p in ("float32", "bfloat16"))
    assert 0.99 < (full % 256 == half % 256).mean() < 1


def test_half_precision_agrees_on_real_frames(data):
    clip = data / "kitti_clip/images/val/0001"
    full, half = (
        np.stack([r.classes for r in VPSInferencer(precision=p)(clip, every=10)])
        for p in ("float32", "bfloat16")
    )
    assert 0.99 < (full == half).mean() < 1


class NoHost(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        assert not any(isinstance(a, torch.Tensor) and a.is_cpu and a.ndim for a in args), func
        return result


@pytest.mark.parametrize("config", ["gvps_street.py", "gvps_r50_cityscapes-vps.py"])
@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_the_network_reads_no_value_and_takes_nothing_from_the_host(config, direction):
    """Meta tensors have no values, so whatever would make a GPU wait raises here."""
    with torch.device("meta"):
        model = MODELS.build(load_config(config).model).eval()
    image = torch.zeros(1, 4, 128, 128, device="meta")
    with torch.no_grad(), NoHost(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "autocast", lambda *_, **__: torch.no_grad())  # it knows no meta
        summary = model.network(image, None, image[:, :2]).get("summary")
        assert model.network(image, summary, image[:, :2], direction)["scores"].is_meta


@pytest.mark.parametrize(("name", "graphs"), [("street", 1), ("synthetic", 2)])
def test_it_compiles_whole_and_once_whatever_is_in_view(name, graphs):
    """Fusion has one more graph, for the first frame of a video."""
    torch.compiler.reset()
    vps, counter = VPSInferencer(name, precision="float32"), CompileCounter()
    vps.model.runtime = torch.compile(vps.model.network, backend=counter, fullgraph=True)
    clip = models.clip(size=(192, 384))
    images = [clip["img"], clip["prev_img"], 0 * clip["img"], clip["img"]]
    assert len({len(vps.step(image, depth=clip["depth"]).tracks) for image in images}) > 1
    assert counter.frame_count == graphs


def test_replaying_keeps_frames_and_streams_apart(monkeypatch):
    recordings = []

    def record(work, device):
        outputs = work()
        recordings.append(outputs)
        return lambda: [outputs[key].copy_(value) for key, value in work().items()], outputs

    monkeypatch.setattr(cuda_graph, "record", record)
    vps = VPSInferencer("synthetic", device="cpu")
    expected = labels(vps)
    vps.model.runtime = cuda_graph.Replayed(vps.model.runtime)
    assert np.array_equal(labels(vps), expected)
    summary = vps._state.stream.summary
    assert np.array_equal(labels(vps), expected)
    assert len(recordings) == 1 and summary.data_ptr() != recordings[0]["summary"].data_ptr()


@pytest.mark.parametrize("name", ["street", "synthetic"])
def test_an_export_gives_the_same_maps_at_two_sizes(name, tmp_path, cli):
    path = tmp_path / "model.onnx"
    cli("export", name, "--out", path)
    assert b"site-packages" not in path.read_bytes()
    exported, plain = VPSInferencer(path), VPSInferencer(name, precision="float32")
    for size in ((192, 384), (250, 330)):
        assert (labels(exported, size) == labels(plain, size)).mean() > 0.9995
    assert "exists" in cli("export", name, "--out", path, fails=True)
    if name == "synthetic":
        with pytest.raises(InputError, match="--flow-direction forward"):
            labels(exported, direction="forward")


def test_a_file_that_is_no_export_is_named(tmp_path):
    (tmp_path / "x.onnx").write_text("no")
    with pytest.raises(InputError, match=r"x\.onnx: "):
        VPSInferencer(tmp_path / "x.onnx")
