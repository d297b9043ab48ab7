"""How often a training step would make the host wait for a GPU."""

from collections import Counter

import pytest
import torch
from mmengine.optim import OptimWrapper
from support import models
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from mmgvps.checkpoints.configs import load_config
from mmgvps.io.classes import load_classes
from mmgvps.registry import MODELS

READS = {"cpu", "item", "tolist", "numpy", "nonzero", "unique", "bincount", "masked_select"}
READS |= {"__bool__", "__int__", "__float__", "__index__"}


class Waits(TorchFunctionMode):
    """What derives from a weight or from `.to(device)` counts as on the device."""

    def __init__(self):
        super().__init__()
        self.count = Counter()

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, result = func.__name__, func(*args, **(kwargs or {}))
        leaves = tree_leaves((args, kwargs))
        there = [x for x in leaves if isinstance(x, torch.nn.Parameter) or hasattr(x, "there")]
        masked = name in ("__getitem__", "__setitem__") and any(
            hasattr(x, "there") and x.dtype == torch.bool for x in tree_leaves(args[1])
        )
        if masked or (there and name in READS):
            self.count[name] += 1
        if name == "cpu":
            return result.clone()
        if there or (name == "to" and any(isinstance(x, torch.device) for x in leaves)):
            result = result.view_as(result) if name == "to" else result
            for leaf in tree_leaves(result):
                if isinstance(leaf, torch.Tensor):
                    leaf.there = True
        return result


@pytest.mark.parametrize(("config", "waits"), [("gvps_street.py", 4), (models.TINY, 5)])
@pytest.mark.usefixtures("scope")
def test_a_training_step_reads_little_back(config, waits):
    model = MODELS.build(load_config(config).model | {"classes": "cityscapes"})
    optimiser = OptimWrapper(torch.optim.SGD(model.parameters(), 1e-3), clip_grad={"max_norm": 1})
    batch = models.batch(*[models.clip() | {"label_space": load_classes("cityscapes")}] * 3)
    with Waits() as seen:
        [float(loss) for loss in model.train_step(batch, optimiser).values()]
    assert seen.count.total() == waits, seen.count
