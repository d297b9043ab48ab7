"""Progress: a bar on a terminal, and an occasional line in a log."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

LOG_EVERY = 30.0  # seconds


class _Lines:
    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)


def progress(items: Iterable[Any] | None, title: str, total: int | None, done: int = 0) -> tqdm:
    """Of frames."""
    options: dict[str, Any] = {"delay": 0.01}
    if not sys.stderr.isatty():
        options = {"file": _Lines(), "ncols": 0, "miniters": 1}
        options |= dict.fromkeys(("delay", "mininterval", "maxinterval"), LOG_EVERY)
    return tqdm(items, title, total, initial=done, unit="frame", smoothing=0.02, **options)
