"""Flow and stereo estimators that are neural networks. Each runs on CUDA where there is one."""

import pickle
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.models import optical_flow

from mmgvps.errors import InputError
from mmgvps.io.fields import clean_disparity
from mmgvps.io.files import blaming, require_files
from mmgvps.structures.flow import Direction, Flow

_ONE_AT_A_TIME = threading.Lock()  # a pair of large frames takes gigabytes


def _device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def _run(
    network: Callable[..., Any], images: tuple[np.ndarray, ...], multiple: int, least: int
) -> np.ndarray:
    """Give `network` padded RGB images [1, 3, H, W] of 0..255; return its last output [H, W, C]."""
    height, width = images[0].shape[:2]
    below, beside = (max(-side % multiple, least - side) for side in (height, width))
    with _ONE_AT_A_TIME, torch.inference_mode():
        inputs = (
            torch.tensor(image, device=_device()).flip(2).permute(2, 0, 1) for image in images
        )
        output = network(
            *(
                F.pad(x[None].float(), (0, beside, 0, below), "replicate").contiguous()
                for x in inputs
            )
        )
    while not isinstance(output, Tensor):
        output = output[-1]
    if output.shape[-2:] != (height + below, width + beside):
        raise InputError(f"the network gave {tuple(output.shape)} for frames of {width}x{height}")
    planes = output.reshape(-1, *output.shape[-2:])[:, :height, :width]
    return planes.permute(1, 2, 0).float().contiguous().cpu().numpy()


class RAFT:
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
        self.network.to(_device()).eval()
        self.iterations, self.direction = iterations, direction

    def __call__(self, previous: np.ndarray, current: np.ndarray) -> Flow:
        def network(first: Tensor, second: Tensor) -> Any:
            return self.network(first / 127.5 - 1, second / 127.5 - 1, self.iterations)

        pair = (previous, current) if self.direction == "forward" else (current, previous)
        return Flow(_run(network, pair, multiple=8, least=128), self.direction)


class ExportedStereo:
    """A stereo network, such as RAFT-Stereo, saved by `torch.export` (.pt2) or as TorchScript.

    It takes the left and right RGB views, [1, 3, H, W] of 0..255, and its last output is disparity
    of either sign. Such a file is a program: use only those that you trust.

    Args:
        multiple: The views are padded to a multiple of this.
    """

    def __init__(self, weights: str, multiple: int = 32) -> None:
        require_files([Path(weights)])
        with blaming(weights, RuntimeError):
            if weights.endswith(".pt2"):
                self.network = torch.export.load(weights).module().to(_device())
            else:
                self.network = torch.jit.load(weights, _device()).eval()
        self.weights, self.multiple = weights, multiple

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        with blaming(self.weights, RuntimeError, AssertionError):
            return clean_disparity(_run(self.network, (left, right), self.multiple, 0)[..., 0])
