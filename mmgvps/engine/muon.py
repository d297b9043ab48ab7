"""Muon (Jordan et al., 2024) for convolutions. torch's own takes only matrices."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from mmgvps.models.layers.building import fastest_float
from mmgvps.registry import OPTIMIZERS

NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
LEAST_SIDE = 32  # narrower layers, such as classifiers and depthwise filters, are left to AdamW
ADAMW_RMS = 0.2  # of an update, so that both rules share one rate (Liu et al., 2025)


def orthogonalise(matrices: Tensor, steps: int = 5) -> Tensor:
    """Bring the singular values of each of [N, rows, columns] close to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT, steps).mT
    a, b, c = NEWTON_SCHULZ
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    x = x.to(fastest_float(x.device))
    for _ in range(steps):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


@OPTIMIZERS.register_module()
class MuonAdamW(torch.optim.AdamW):
    """Hidden convolutions step along their orthogonalised momentum. The rest is AdamW's."""

    def __init__(self, params: Any, momentum: float = 0.95, **adamw: Any) -> None:
        super().__init__(_joined(params), **adamw)
        self.momentum = momentum

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            learning = (weight for weight in group["params"] if weight.grad is not None)
            if hidden := [w for w in learning if w.ndim == 4 and min(w.shape[:2]) >= LEAST_SIDE]:
                self._step_hidden(hidden, group["lr"], group["weight_decay"])
        super().step()

    def _step_hidden(self, weights: list[Any], rate: float, decay: float) -> None:
        for weight in weights:
            if not self.state[weight]:  # AdamW wants a step when it loads a state
                self.state[weight] = {"momentum": torch.zeros_like(weight), "step": torch.zeros(())}
        momenta, ahead = [self.state[w]["momentum"] for w in weights], [w.grad for w in weights]
        torch._foreach_lerp_(momenta, ahead, 1 - self.momentum)
        torch._foreach_lerp_(ahead, momenta, self.momentum)
        torch._foreach_mul_(weights, 1 - rate * decay)
        alike = defaultdict(list)
        for weight in weights:
            alike[weight.shape].append(weight)
        for members in alike.values():
            slopes = torch.stack([weight.grad.permute(0, 2, 3, 1) for weight in members])
            updates = orthogonalise(slopes.flatten(2))
            scale = ADAMW_RMS * max(updates.shape[1:]) ** 0.5
            updates = slopes.copy_(updates.reshape(slopes.shape)).permute(0, 1, 4, 2, 3)
            torch._foreach_add_(members, updates.unbind(), alpha=-rate * scale)
        for weight in weights:
            weight.grad = None


def _joined(params: Any) -> list[dict[str, Any]]:
    """One group for each set of options. mmengine makes one a tensor, and each costs launches."""
    groups: dict[str, dict[str, Any]] = {}
    for each in params:
        group = each if isinstance(each, dict) else {"params": [each]}
        options = {key: value for key, value in group.items() if key != "params"}
        groups.setdefault(repr(options), options | {"params": []})["params"] += group["params"]
    return list(groups.values())
