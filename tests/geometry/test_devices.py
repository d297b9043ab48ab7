"""Where the estimators that are networks run."""

import numpy as np
import torch
from torch.utils.data import DataLoader

from mmgvps.apis.loading import frame_pipeline
from mmgvps.geometry.networks import ExportedStereo


class Ramp(torch.nn.Module):
    def forward(self, left, right):
        return (left - right)[:, :1] + torch.arange(32, device="cpu")


def exported(folder):
    views = (torch.zeros(1, 3, 32, 32), torch.zeros(1, 3, 32, 32))
    torch.export.save(torch.export.export(Ramp(), views), folder / "ramp.pt2")
    return str(folder / "ramp.pt2")


def test_a_loaders_worker_never_starts_cuda(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    stereo, view = ExportedStereo(exported(tmp_path)), np.zeros((32, 32, 3), np.uint8)
    loader = DataLoader([view], num_workers=1, collate_fn=lambda views: stereo(*views, *views))
    monkeypatch.undo()
    loader.worker_init_fn = lambda _: setattr(torch.cuda, "is_available", lambda: True)
    assert next(iter(loader))[0].tolist() == list(range(32))


def test_a_program_moves_to_the_device_asked_for_with_the_devices_in_its_graph(tmp_path):
    estimator = {"type": "ExportedStereo", "weights": exported(tmp_path)}
    recipe = {"pipeline": [{"type": "EstimateDepth", "estimator": estimator}]}
    stereo = frame_pipeline(recipe, torch.device("meta")).transforms[0].estimator
    view = torch.zeros(1, 3, 32, 32, device=stereo._place())
    assert stereo.network(view, view).is_meta
