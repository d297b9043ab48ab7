"""Medians of time, and peaks of memory."""

import gc
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from mmgvps.allocator import release_freed_memory

Report = dict[str, Any]
Rows = Iterator[tuple[str, Report]]  # the others are compared with the first
WARM_UP = 3  # calls that are not counted: a first frame, a first pair, and a graph's recording
_PROCESS = Path("/proc/self")


def _resident(field: str) -> float:
    status = (_PROCESS / "status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1000


class Clock:
    """Times named stages of one case. Memory is what the case adds to the process, on Linux."""

    def __init__(self, device: torch.device) -> None:
        self.cuda = torch.device(device) if device.type == "cuda" else None
        self.seconds: dict[str, list[float]] = defaultdict(list)
        gc.collect()
        release_freed_memory()
        if self.cuda:
            torch.cuda.reset_peak_memory_stats(self.cuda)
        if _PROCESS.exists():
            (_PROCESS / "clear_refs").write_text("5")  # forgets the peak so far
            self.start = _resident("VmRSS")

    def _now(self) -> float:
        if self.cuda:
            torch.cuda.synchronize(self.cuda)
        return time.perf_counter()

    def timed(self, stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            start = self._now()
            result = function(*args, **kwargs)
            self.seconds[stage].append(self._now() - start)
            return result

        return call

    def report(self, warm_up: int = WARM_UP) -> dict[str, Any]:
        medians = {k: 1000 * statistics.median(v[warm_up:]) for k, v in self.seconds.items()}
        report: dict[str, Any] = {"ms": medians}
        if _PROCESS.exists():
            report["peak_mb"] = _resident("VmHWM") - self.start
        if self.cuda:
            report["peak_gpu_mb"] = torch.cuda.max_memory_allocated(self.cuda) / 1e6
        return report


def size_of(model: torch.nn.Module, run: Callable[[], Any]) -> dict[str, float]:
    """Parameters, and the multiply-adds of the convolutions and matrix products in `run`."""
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        run()
    parameters = sum(parameter.numel() for parameter in model.parameters())
    return {"million_parameters": parameters / 1e6, "gmac": counter.get_total_flops() / 2e9}
