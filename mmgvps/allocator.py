"""A setting for the whole process, so only the commands make it."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h


def reuse_freed_memory() -> None:
    """Have glibc keep frame-sized blocks, which it would otherwise fault in anew for each frame."""
    if platform.system() == "Linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)  # the most that it accepts
        libc.mallopt(_TRIM_THRESHOLD, 512 << 20)
