import logging
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from mmengine.logging import MMLogger

import mmgvps.registry  # noqa: F401  (without it, mmdet may not import)
from mmgvps.cli.main import main


@pytest.fixture(autouse=True)
def _seed():
    np.random.seed(0)


@pytest.fixture(scope="session")
def data():
    """The folder of real data that docs/development.md describes."""
    folder = Path(os.environ.get("MMGVPS_TEST_DATA", ""))
    if not (folder / "kitti_clip").is_dir():
        pytest.skip("needs real data: set MMGVPS_TEST_DATA")
    return folder


@pytest.fixture
def cli(capsys):
    """Runs `mmgvps ...` in this process. With `fails`, it returns the error's one line."""

    def run(*arguments, fails=False):
        capsys.readouterr()
        # mmengine's loggers outlive a test, and would write to its closed capture.
        for logger in MMLogger._instance_dict.values():
            for handler in logger.handlers:
                if type(handler) is logging.StreamHandler:
                    handler.stream = sys.stdout
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert status == int(fails), err
        if not fails:
            return out
        line = err.splitlines()[-1]
        assert line.startswith("mmgvps: error: ")
        assert "Traceback" not in err
        return line

    return run


@pytest.fixture
def scope():
    """Builds in the default scope that a Runner would set."""
    import torch
    from mmengine.registry import DefaultScope

    torch.manual_seed(0)
    with DefaultScope.overwrite_default_scope("mmgvps"):
        yield


@pytest.fixture
def random_vit(monkeypatch):
    """DINOv2 has four layers of fixed random weights, so that nothing is fetched."""
    import timm
    import torch

    create = timm.create_model

    def shallow(name, **options):
        if "dinov2" not in name or options.get("features_only"):
            return create(name, **options)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            return create(name, **options | {"pretrained": False, "depth": 4, "init_values": 1.0})

    monkeypatch.setattr(timm, "create_model", shallow)
