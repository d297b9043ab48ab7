"""Running the network as a CUDA graph: one launch a frame."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

Outputs = dict[str, Tensor]


@contextmanager
def _benchmarking() -> Iterator[None]:
    """`cudnn.flags` would also put the caller's other flags, such as determinism, to defaults."""
    cudnn = torch.backends.cudnn
    before = cudnn.benchmark
    cudnn.benchmark = before or not cudnn.deterministic
    try:
        yield
    finally:
        cudnn.benchmark = before


def record(work: Callable[[], Outputs], device: torch.device) -> tuple[Callable, Outputs]:
    """A function that does `work` again, and the tensors that it then overwrites."""
    with torch.cuda.device(device), _benchmarking():
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(2):  # cuDNN chooses its algorithms, which it cannot do in a capture
                work()
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        # Another thread may be estimating flow on the same device.
        with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
            outputs = work()
    return graph.replay, outputs


class Replayed:
    """Records `network` when it gets the same shapes twice in a row, and replays it from then on.

    One recording is kept. The first frame of a video, which has no previous one, runs plainly.
    """

    def __init__(self, network: Callable[..., Outputs]) -> None:
        self.network = network
        self.last: list[Any] = []
        self.recorded: list[Any] = []

    def __call__(self, *arguments: Any) -> Outputs:
        key = [each.shape if isinstance(each, Tensor) else each for each in arguments]
        repeated, self.last = key == self.last, key
        if key != self.recorded:
            if not repeated:
                return self.network(*arguments)
            self.inputs = [each.clone() if isinstance(each, Tensor) else each for each in arguments]
            device = arguments[0].device
            self.replay, self.outputs = record(lambda: self.network(*self.inputs), device)
            self.recorded = key
        for slot, argument in zip(self.inputs, arguments, strict=True):
            if isinstance(slot, Tensor):
                slot.copy_(argument)
        self.replay()
        # Only the summary outlives this frame.
        return {k: v.clone() if k == "summary" else v for k, v in self.outputs.items()}
