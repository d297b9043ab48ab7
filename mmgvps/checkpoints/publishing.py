"""From a training checkpoint, ours or Panoptic FCN's, to a file to hand out."""

from pathlib import Path

from mmengine.registry import DefaultScope

from mmgvps.checkpoints import files as checkpoints
from mmgvps.checkpoints.configs import load_config
from mmgvps.checkpoints.detectron2 import convert
from mmgvps.errors import InputError
from mmgvps.io.files import blaming
from mmgvps.registry import MODELS


def publish(config: str, checkpoint: str, output: Path, detectron2: bool = False) -> None:
    if output.suffix != ".safetensors" or output.exists():
        raise InputError(f"{output}: must be a new file whose name ends in .safetensors")
    settings = load_config(config)
    settings.model.pop("loss_imitation", None)  # its weights serve only training
    with DefaultScope.overwrite_default_scope("mmgvps"):
        model = MODELS.build(settings.model)
    content, stored = checkpoints.read_checkpoint(checkpoint)
    with blaming(checkpoint):
        checkpoints.check_classes(stored, model.label_space)
        weights = content["state_dict"]
        if detectron2:
            weights = convert(weights.get("model", weights), model)
        checkpoints.load_weights(model, weights, ["loss_imitation"])
    recipe = checkpoints.make_recipe(settings, model.label_space)
    checkpoints.write_safetensors(output, model.state_dict(), recipe)
