"""Finding and reading configs."""

from pathlib import Path

from mmengine.config import Config

import mmgvps.registry  # noqa: F401  (lets a config inherit from "mmgvps::...")
from mmgvps.errors import InputError
from mmgvps.io.files import blaming

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the configs inside the package; a checkout has them beside it.
CONFIGS = (_PACKAGE / ".mim" if (_PACKAGE / ".mim").is_dir() else _PACKAGE.parent) / "configs"


def load_config(name: str | Path, data_root: str | None = None) -> Config:
    """Read a config file or, as mim does, the shipped config with that file name."""
    shipped = (path for path in CONFIGS.glob("[!_]*/*.py") if path.name == Path(name).name)
    path = Path(name) if Path(name).is_file() else next(shipped, None)
    if path is None:
        raise InputError(f"{name}: no such file, and none of that name in {CONFIGS}")
    with blaming(path, SyntaxError):
        config = Config.fromfile(path)
    for loader in ("train_dataloader", "val_dataloader", "test_dataloader"):
        if data_root and config.get(loader):
            config[loader].dataset.reader.root = data_root
    return config
