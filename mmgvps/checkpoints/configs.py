"""Finding and reading configs."""

import sys
from pathlib import Path

from mmengine.config import Config, ConfigDict
from mmengine.utils import import_modules_from_strings

import mmgvps.registry  # noqa: F401  (lets a config inherit from "mmgvps::...")
from mmgvps import config_file
from mmgvps.errors import InputError
from mmgvps.io.files import blaming, entries


def load_config(name: str | Path, data_root: str | None = None) -> Config:
    """Read a config file or, as mim does, the shipped config with that file name."""
    path = Path(name if Path(name).is_file() else config_file(str(name)))
    with blaming(path, SyntaxError):
        config = Config.fromfile(path, import_custom_modules=False)
    if imports := config.get("custom_imports"):
        sys.path.append(str(path.absolute().parent))  # so that they may lie beside the config
        try:
            import_modules_from_strings(**imports)
        except ImportError as error:
            raise InputError(f"{path}: custom_imports: {error.__context__ or error}") from error
        finally:
            sys.path.remove(str(path.absolute().parent))
    for loader in ("train_dataloader", "val_dataloader", "test_dataloader"):
        if data_root and config.get(loader):
            if not Path(data_root).is_dir():
                entries(Path(data_root))  # raises, and says what is there instead
            reader = reader_of(config, loader)
            if reader.type.endswith("SyntheticStreet"):
                raise InputError(f"{path}: renders its data, so it takes no --data-root")
            reader.root = data_root
    return config


def reader_of(config: Config, loader: str) -> ConfigDict:
    reader = (config.get(loader) or {}).get("dataset", {}).get("reader")
    if reader is None:
        raise InputError(
            f"{config.filename}: its {loader} has no reader of ours to take a root or a split; "
            "set its data set's own values with --cfg-options"
        )
    return reader
