"""From what the user names to a model with its weights."""

from pathlib import Path
from typing import Any

import torch
from mmengine.dataset import Compose
from mmengine.registry import DefaultScope

from mmgvps.checkpoints import files as checkpoints
from mmgvps.checkpoints.configs import load_config
from mmgvps.checkpoints.recipes import sanitised
from mmgvps.deploy.onnx import OnnxRuntime
from mmgvps.errors import InputError
from mmgvps.geometry.networks import NetworkEstimator
from mmgvps.io.classes import load_classes
from mmgvps.io.files import blaming
from mmgvps.registry import MODELS


def load_model(model: str | Path, weights: str | Path | None = None) -> tuple[Any, Any]:
    """The model and its recipe. `weights` goes with a config."""
    is_config = Path(model).suffix == ".py"
    if is_config != (weights is not None):
        raise InputError(
            f"{model}: give a config together with a checkpoint, or a checkpoint alone"
        )
    weights = weights or model
    exported = OnnxRuntime(Path(weights)) if Path(weights).suffix == ".onnx" else None
    checkpoint, stored = ({}, exported.recipe) if exported else checkpoints.read_checkpoint(weights)
    recipe = stored
    if is_config:
        config = load_config(model)
        recipe = checkpoints.make_recipe(config, load_classes(config.model.classes))
    # A mistake in a config keeps its traceback. In a stored recipe, any mistake is the file's.
    faults = () if is_config else (Exception,)
    with (
        blaming(weights, *faults),
        DefaultScope.overwrite_default_scope("mmgvps"),
        torch.random.fork_rng(devices=[]),
    ):
        if recipe is None or not recipe["pipeline"]:
            raise InputError("does not describe its model and test pipeline; give its config too")
        if not is_config:
            recipe = sanitised(recipe)
            frame_pipeline(recipe)
        network = MODELS.build(recipe["model"])
        checkpoints.check_classes(stored, network.label_space)
        if exported:
            network.runtime = exported
            checkpoints.load_weights(network.tracker, exported.tracker_weights)
        else:
            checkpoints.load_weights(network, checkpoint["state_dict"])
        return network, recipe | {"ranges": (stored or {}).get("ranges", {})}


def frame_pipeline(recipe: checkpoints.Recipe, device: torch.device | None = None) -> Compose:
    """The test pipeline without the step that reads files. Its networks run on `device`."""
    with DefaultScope.overwrite_default_scope("mmgvps"):
        steps = Compose([t for t in recipe["pipeline"] if not t["type"].endswith("LoadClip")])
    for step in steps.transforms:
        if isinstance(estimator := getattr(step, "estimator", None), NetworkEstimator):
            estimator.device = device
    return steps
