"""`predict` on a long MP4, watched from outside. Linux only."""

import re
import subprocess
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from mmgvps.benchmark.clock import Rows
from mmgvps.benchmark.commands import COMMAND
from mmgvps.errors import InputError
from mmgvps.io.video_writer import VideoWriter


def _watch(folder: Path) -> np.ndarray:
    """Rows of seconds since the start, frames written and megabytes resident."""
    command, lines = [*COMMAND, "predict", "drive.mp4", "--out", "out"], folder / "out/drive.jsonl"
    start, rows, count = time.perf_counter(), [], 0
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        while not lines.exists() and process.poll() is None:
            time.sleep(0.02)
        with lines.open() as file:
            status = Path(f"/proc/{process.pid}/status")
            while resident := re.findall(r"VmRSS:\s*(\d+)", status.read_text()):
                if new := file.read().count("\n"):
                    count += new
                    rows.append((time.perf_counter() - start, count, int(resident[0]) / 1000))
                time.sleep(0.05)
    if process.returncode:
        raise InputError("mmgvps predict failed")
    return np.array(rows)


def long_run(folder: Path, images: list[np.ndarray], frames: int) -> Rows:
    """The images are played forward and backward until there are enough."""
    images = images + images[-2:0:-1]
    with closing(VideoWriter(folder / "drive.mp4", 25)) as movie:
        for index in range(frames):
            movie.write(images[index % len(images)])
    rows = _watch(folder)
    for part in (rows, rows[: len(rows) // 5 + 2], rows[-len(rows) // 5 - 1 :]):
        seconds, count, _ = part[-1] - part[0]
        report = {"ms": {"step": 1000 * seconds / max(count, 1)}, "peak_mb": part[:, 2].max()}
        yield f"predict, frames {part[0, 1]:.0f} to {part[-1, 1]:.0f}", report
    yield "until the first frame is written", {"ms": {"step": 1000 * rows[0, 0]}}
