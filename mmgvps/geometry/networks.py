"""Flow and stereo estimators that are neural networks."""

import pickle
import threading
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.export.passes import move_to_device_pass
from torch.utils.data import get_worker_info
from torchvision.models import optical_flow

from mmgvps.errors import InputError
from mmgvps.io.fields import clean_disparity
from mmgvps.io.files import blaming, require_files
from mmgvps.structures.flow import Direction, Flow

_ONE_AT_A_TIME = threading.Lock()  # a pair of large frames takes gigabytes


class NetworkEstimator:
    """Holds a network, which stays on the CPU until it is first called.

    Attributes:
        device: By default CUDA where there is one. A data loader's worker always computes on the
            CPU, because a forked process cannot start CUDA.
    """

    network: Any
    device: torch.device | None = None
    _placed = torch.device("cpu")

    def _move(self, device: torch.device) -> None:
        self.network.to(device)

    def _place(self) -> torch.device:
        on_gpu = get_worker_info() is None and torch.cuda.is_available()
        device = self.device or torch.device("cuda" if on_gpu else "cpu")
        if device != self._placed:
            self._move(device)
            self._placed = device
        return device

    def _forward(self, first: Tensor, second: Tensor) -> Any:
        return self.network(first, second)

    def _run(self, images: tuple[np.ndarray, ...], multiple: int, least: int) -> np.ndarray:
        """From BGR images, padded and as RGB [1, 3, H, W] of 0..255, the last output [H, W, C]."""
        height, width = images[0].shape[:2]
        below, beside = (max(-side % multiple, least - side) for side in (height, width))
        with _ONE_AT_A_TIME:
            device = self._place()
            inputs = (torch.tensor(x, device=device).flip(2).permute(2, 0, 1) for x in images)
            padded = (F.pad(x[None].float(), (0, beside, 0, below), "replicate") for x in inputs)
            with torch.inference_mode():
                output = self._forward(*(x.contiguous() for x in padded))
        while not isinstance(output, Tensor):
            output = output[-1]
        if output.shape[-2:] != (height + below, width + beside):
            raise InputError(
                f"the network gave {tuple(output.shape)} for frames of {width}x{height}"
            )
        planes = output.reshape(-1, *output.shape[-2:])[:, :height, :width]
        return planes.permute(1, 2, 0).float().contiguous().cpu().numpy()


class RAFT(NetworkEstimator):
    """torchvision's RAFT, with the paper's 20 iterations and forward flow.

    Args:
        weights: A state dict's file. By default torchvision downloads its own.
    """

    def __init__(
        self,
        weights: str | None = None,
        small: bool = False,
        iterations: int = 20,
        direction: Direction = "forward",
    ) -> None:
        create = optical_flow.raft_small if small else optical_flow.raft_large
        with blaming(weights or "torchvision's RAFT weights", RuntimeError, pickle.UnpicklingError):
            self.network = create(weights=None if weights else "DEFAULT")
            if weights:
                self.network.load_state_dict(torch.load(weights, "cpu", weights_only=True))
        self.network.eval()
        self.iterations, self.direction = iterations, direction

    def _forward(self, first: Tensor, second: Tensor) -> Any:
        return self.network(first / 127.5 - 1, second / 127.5 - 1, self.iterations)

    def __call__(self, previous: np.ndarray, current: np.ndarray) -> Flow:
        pair = (previous, current) if self.direction == "forward" else (current, previous)
        return Flow(self._run(pair, multiple=8, least=128), self.direction)


class ExportedStereo(NetworkEstimator):
    """A stereo network, such as RAFT-Stereo, saved by `torch.export` (.pt2) or as TorchScript.

    It takes the left and right RGB views, [1, 3, H, W] of 0..255, and its last output is disparity
    of either sign. Such a file is a program: use only those that you trust.

    Args:
        multiple: The views are padded to a multiple of this.
    """

    def __init__(self, weights: str, multiple: int = 32) -> None:
        require_files([Path(weights)])
        with blaming(weights, RuntimeError):
            self.program = torch.export.load(weights) if weights.endswith(".pt2") else None
            if self.program:
                self._move(self._placed)
            else:
                self.network = torch.jit.load(weights, "cpu").eval()
        self.weights, self.multiple = weights, multiple

    def _move(self, device: torch.device) -> None:
        if self.program:  # its graph names devices too, which `to` would leave as they are
            self.network = move_to_device_pass(self.program, device).module()
        else:
            super()._move(device)

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        with blaming(self.weights, RuntimeError, AssertionError):
            return clean_disparity(self._run((left, right), self.multiple, 0)[..., 0])
