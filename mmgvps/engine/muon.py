"""Muon (Jordan et al., 2024) for convolutions. torch's own takes only matrices."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from mmgvps.registry import OPTIMIZERS

NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
LEAST_SIDE = 32  # narrower layers, such as classifiers and depthwise filters, are left to AdamW
ADAMW_RMS = 0.2  # of an update, so that both rules share one rate (Liu et al., 2025)


def orthogonalise(matrices: Tensor, steps: int = 5) -> Tensor:
    """Bring the singular values of each of [N, rows, columns] close to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT, steps).mT
    a, b, c = NEWTON_SCHULZ
    x = (matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)).bfloat16()
    for _ in range(steps):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


@OPTIMIZERS.register_module()
class MuonAdamW(torch.optim.AdamW):
    """Hidden convolutions step along their orthogonalised momentum. The rest is AdamW's."""

    def __init__(self, params: Any, momentum: float = 0.95, **adamw: Any) -> None:
        super().__init__(params, **adamw)
        self.momentum = momentum

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        alike = defaultdict(list)
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None or weight.ndim != 4 or min(weight.shape[:2]) < LEAST_SIDE:
                    continue
                state, gradient = self.state[weight], weight.grad
                if "momentum" not in state:
                    state["momentum"] = torch.zeros_like(weight)
                    state["step"] = torch.zeros(())  # AdamW wants one when it loads a state
                ahead = gradient.lerp_(
                    state["momentum"].lerp_(gradient, 1 - self.momentum), self.momentum
                )
                alike[weight.shape].append((weight, group, ahead.permute(0, 2, 3, 1).flatten(1)))
                weight.grad = None
        for (outputs, inputs, *size), members in alike.items():
            updates = orthogonalise(torch.stack([ahead for _, _, ahead in members]))
            scale = ADAMW_RMS * max(updates.shape[1:]) ** 0.5
            for (weight, group, _), update in zip(members, updates, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                update = update.reshape(outputs, *size, inputs).permute(0, 3, 1, 2)
                weight.add_(update, alpha=-group["lr"] * scale)
        super().step()
