"""The process's memory: glibc, which faults in each frame-sized block anew, and the collector."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # from malloc.h
_LIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def reuse_freed_memory() -> None:
    """Have the whole process keep up to 2 GB that it has freed."""
    if _LIBC:
        _LIBC.mallopt(_MMAP_MAX, 0)
        _LIBC.mallopt(_TRIM_THRESHOLD, 2**31 - 1)


def release_freed_memory() -> None:
    if _LIBC:
        _LIBC.malloc_trim(0)


@contextmanager
def loading_for_good() -> Iterator[None]:
    """For a command's imports and model: the collector would go over their objects many times."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.unfreeze()  # which leaves them in the oldest generation
        if collecting:
            gc.enable()
