"""`torch.compile` for the parts of a training step whose shapes are fixed."""

from collections.abc import Sequence

from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner

from mmgvps.registry import HOOKS


@HOOKS.register_module()
class CompileParts(Hook):
    """Compiles a model's parts. Each new input size, as in a validation, compiles anew."""

    def __init__(self, parts: Sequence[str] = ("backbone", "head", "loss_imitation")) -> None:
        self.parts = parts

    def before_train(self, runner: Runner) -> None:
        model = runner.model.module if is_model_wrapper(runner.model) else runner.model
        for name in self.parts:
            if (part := getattr(model, name)) is not None:
                part.compile(dynamic=False)
