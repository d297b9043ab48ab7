"""The size of a model."""

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from mmgvps.deploy.tuning import blank_input
from mmgvps.errors import InputError
from mmgvps.io.images import check_size
from mmgvps.models.segmentors.gvps import GVPS


@torch.no_grad()
def count_work(model: nn.Module, height: int, width: int) -> tuple[list[int], dict[str, list[int]]]:
    """The padded size, and for each part and for all the parameters and a frame's multiply-adds.

    Those are the ones of convolutions and matrix products.
    """
    if not isinstance(model, GVPS) or min(height, width) < 1:
        raise InputError("only a GVPS model is counted, and at a positive size")
    check_size(height, width)
    unit = model.data_preprocessor.size_divisor
    size = [-(-side // unit) * unit for side in (height, width)]
    image, rows = blank_input(model.eval().requires_grad_(False), *size), {}
    pyramid = model.backbone(image)
    stages = {
        "backbone": lambda: model.backbone(image),
        "neck": lambda: model.neck and model.neck(pyramid, None, image[:, :2], "backward"),
        "head": lambda: model.head.propose(pyramid),
        "tracker": lambda: model.tracker.describe(pyramid),
    }
    for name, run in stages.items():
        if (part := getattr(model, name)) is not None:
            with FlopCounterMode(display=False) as counter:
                run()
            rows[name] = [sum(p.numel() for p in part.parameters()), counter.get_total_flops() // 2]
    return size, rows | {"all": [sum(column) for column in zip(*rows.values(), strict=True)]}
