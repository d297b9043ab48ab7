"""Geometry-aided video panoptic segmentation for MMDetection and MMSegmentation."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmgvps.errors import InputError

if TYPE_CHECKING:
    from mmgvps.apis.inferencer import VPSInferencer
    from mmgvps.apis.results import read_results

__version__ = "0.1.0"
__all__ = ["VPSInferencer", "__version__", "config_file", "read_results"]

_PACKAGE = Path(__file__).parent
# A wheel carries the configs inside the package; a checkout has them beside it.
CONFIGS = (_PACKAGE / ".mim" if (_PACKAGE / ".mim").is_dir() else _PACKAGE.parent) / "configs"


def config_file(name: str) -> str:
    """The path of a shipped config, given by its file name or its path under `configs`."""
    for path in (CONFIGS / name, *CONFIGS.glob("[!_]*/*.py")):
        if path.is_file() and path.name == Path(name).name:
            return str(path)
    raise InputError(f"{name}: no such file, and none of that name in {CONFIGS}")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `mmgvps eval` and `--help` start without torch.
    if module := {"VPSInferencer": "inferencer", "read_results": "results"}.get(name):
        return getattr(import_module(f"mmgvps.apis.{module}"), name)
    raise AttributeError(f"module 'mmgvps' has no attribute {name!r}")
