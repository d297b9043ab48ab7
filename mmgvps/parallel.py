"""Work on threads, which OpenCV, NumPy and torch run side by side, and in several processes."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")
PATIENCE = 5.0  # seconds to wait for a thread whose item nobody wants; a silent pipe gives none


def default_workers() -> int:
    """The usable cores, up to 8: each worker holds a frame or two in memory."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 8)


def ordered_map(function: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[R]:
    """Like `map`, and never more than a few items ahead, so that memory stays flat."""
    pending: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def ahead(items: Iterable[T]) -> Iterator[T]:
    """Yield `items`, while a thread makes the next one. An error comes where its item would."""
    source, made = iter(items), SimpleQueue[tuple[Any, BaseException | None]]()

    def start() -> Thread:
        def make() -> None:
            try:
                made.put((next(source), None))
            except BaseException as error:
                made.put((None, error))

        (thread := Thread(target=make, daemon=True)).start()
        return thread

    thread = start()
    try:
        while True:
            item, error = made.get()
            if isinstance(error, StopIteration):
                return
            if error:
                raise error
            thread = start()
            yield item
    finally:
        thread.join(PATIENCE)


@dataclass(frozen=True)
class Share:
    """This process's place among those that torchrun or srun started."""

    rank: int = 0
    processes: int = 1
    local_rank: int = 0

    @classmethod
    def of_this_process(cls) -> "Share":
        names, given = ("RANK", "WORLD_SIZE", "LOCAL_RANK"), os.environ
        # A batch script has its job's number of tasks too, but is one process.
        if "WORLD_SIZE" not in given and ("SLURM_STEP_ID" in given or "SLURM_JOB_ID" not in given):
            names = ("SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID")
        if not (names[0] in given and names[1] in given):
            return cls()
        return cls(*(int(given.get(name, 0)) for name in names))

    def take(self, items: Sequence[T]) -> Sequence[T]:
        own = items[self.rank :: self.processes]
        if self.processes > 1:
            place = f"{self.rank + 1} of {self.processes}"
            print(f"Process {place} takes {len(own)} of {len(items)} inputs", file=sys.stderr)
        return own

    def device(self, name: str | None) -> str | None:
        """The processes of one machine take its GPUs in turn."""
        import torch

        if name in (None, "cuda") and self.processes > 1 and (count := torch.cuda.device_count()):
            return f"cuda:{self.local_rank % count}"
        return name
