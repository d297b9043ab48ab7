"""`mmgvps predict` on a video: its start, and its rate and memory over time."""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np

from mmgvps import VPSInferencer
from mmgvps.allocator import reuse_freed_memory
from mmgvps.io.video import Footage
from mmgvps.io.video_writer import VideoWriter


def step_seconds(video: Path) -> float:
    reuse_freed_memory()  # as the command does
    vps, times = VPSInferencer(), []
    for frame in islice(Footage(video), 100):
        image, start = frame.image(), time.perf_counter()
        vps.step(image)
        times.append(time.perf_counter() - start)
    print(f"step at {image.shape[1]}x{image.shape[0]}: {1000 * np.mean(times[1:]):.1f} ms")
    return float(np.mean(times[1:]))


def stretch(video: Path, frames: int, path: Path) -> Path:
    """The video played forward and backward until it has `frames` frames."""
    images, movie = [frame.image() for frame in islice(Footage(video), 250)], VideoWriter(path, 25)
    images += images[-2:0:-1]
    for index in range(frames):
        movie.write(images[index % len(images)])
    movie.close()
    return path


def watch(video: Path, out: Path) -> np.ndarray:
    """Rows of seconds since the start, frames written and megabytes resident. Linux only."""
    command = [Path(sys.executable).with_name("mmgvps"), "predict", video, "--out", out]
    start, rows, lines = time.perf_counter(), [], 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while not (path := out / f"{video.stem}.jsonl").exists() and process.poll() is None:
            time.sleep(0.02)
        with path.open() as file:
            while resident := re.findall(
                r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()
            ):
                if new := file.read().count("\n"):
                    lines += new
                    rows.append((time.perf_counter() - start, lines, int(resident[0]) / 1000))
                time.sleep(0.05)
    if process.returncode:
        raise SystemExit("mmgvps predict failed")
    return np.array(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--frames", type=int, default=200, help="of the MP4 that is made from it")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        video = stretch(args.video, args.frames, Path(folder, "drive.mp4"))
        step, rows = step_seconds(video), watch(video, Path(folder, "out"))
    print(f"The first frame is written after {rows[0, 0]:.1f} s")
    for part in [rows, *np.array_split(rows, 5)]:
        seconds, frames, _ = part[-1] - part[0]
        print(
            f"frames {part[0, 1]:.0f} to {part[-1, 1]:.0f}: {1000 * seconds / frames:.1f} ms each, "
            f"{seconds / frames / step:.2f}x step, up to {part[:, 2].max():.0f} MB"
        )


if __name__ == "__main__":
    main()
