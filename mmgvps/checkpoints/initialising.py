"""`init_cfg` with `type="Pretrained"`, from anything that `load_from` takes and as safely."""

from typing import Any

from mmengine.model import PretrainedInit
from mmengine.runner import CheckpointLoader

from mmgvps.checkpoints.files import read_checkpoint
from mmgvps.registry import WEIGHT_INITIALIZERS

_SCHEME = "mmgvps://"


@CheckpointLoader.register_scheme(_SCHEME)
def _load(filename: str, map_location: Any = None) -> dict[str, Any]:
    return read_checkpoint(filename.removeprefix(_SCHEME))[0]


@WEIGHT_INITIALIZERS.register_module("Pretrained")
class SafePretrained(PretrainedInit):
    """mmengine's own schemes, such as `torchvision://`, stay with mmengine."""

    def __init__(self, checkpoint: str, **options: Any) -> None:
        theirs = "://" in checkpoint and not checkpoint.startswith(("http://", "https://"))
        super().__init__(checkpoint if theirs else _SCHEME + checkpoint, **options)
