"""Finding and reading configs."""

from pathlib import Path

from mmengine.config import Config

import mmgvps.registry  # noqa: F401  (lets a config inherit from "mmgvps::...")
from mmgvps import config_file
from mmgvps.io.files import blaming


def load_config(name: str | Path, data_root: str | None = None) -> Config:
    """Read a config file or, as mim does, the shipped config with that file name."""
    path = Path(name if Path(name).is_file() else config_file(str(name)))
    with blaming(path, SyntaxError):
        config = Config.fromfile(path)
    for loader in ("train_dataloader", "val_dataloader", "test_dataloader"):
        if data_root and config.get(loader):
            config[loader].dataset.reader.root = data_root
    return config
