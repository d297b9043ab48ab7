"""Whole commands and the data loader, on synthetic stereo frames in files."""

import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import torch
from mmengine.registry import DefaultScope

from mmgvps.benchmark.clock import Clock, Rows
from mmgvps.checkpoints.configs import load_config
from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.datasets.video_dataset import VideoDataset
from mmgvps.io.calibration import OWN_KEYS
from mmgvps.io.files import write_json
from mmgvps.io.images import write_png
from mmgvps.io.label_maps import write_step

FRAMES = 12
PREPARE = "prepare kitti-step data --splits val --classes cityscapes"
# The process reports its own peak, since Linux counts its parent's memory in the usual figure.
_SCRIPT = """import atexit, sys; from mmgvps.cli.main import main
if sys.platform == "linux": atexit.register(lambda: print(open("/proc/self/status").read()))
sys.exit(main())"""
COMMAND = [sys.executable, "-c", _SCRIPT]


def run_command(words: str, folder: Path) -> dict[str, Any]:
    start = time.perf_counter()
    out = subprocess.check_output([*COMMAND, *words.split()], cwd=folder, stderr=subprocess.DEVNULL)
    report = {"ms": {"step": 1000 * (time.perf_counter() - start)}}
    peak = re.search(rb"VmHWM:\s*(\d+)", out)
    return {**report, "peak_mb": int(peak[1]) / 1000} if peak else report


def _write_videos(root: Path, count: int, frames: int, size: tuple[int, int]) -> None:
    for frame in SyntheticStreet("test", 1, frames, size=size).videos()[0].frames:
        assert frame.image and frame.right and frame.truth and frame.camera
        write_png(root / f"images/val/0/{frame.name}.png", frame.image())
        write_png(root / f"images_right/val/0/{frame.name}.png", frame.right())
        write_step(root / f"panoptic_maps/val/0/{frame.name}.png", frame.truth())
        for video in range(count):
            camera = frame.camera()
            write_json(root / f"calib/{video}.json", {k: getattr(camera, k) for k in OWN_KEYS})
    for first in root.glob("*/val/0"):
        for video in range(1, count):
            shutil.copytree(first, first.with_name(str(video)))


def _commands(count: int) -> Iterator[str]:
    yield f"predict {' '.join(f'data/images/val/{n}' for n in range(count))} --out results"
    yield "eval data results --dataset kitti-step --classes cityscapes"
    yield from (PREPARE, "test gvps_street.py street --data-root data")
    yield from ("--help", "demo", "export street --out street.onnx") if count == 1 else ()


def commands(folder: Path, size: tuple[int, int]) -> Rows:
    for count in (1, 10):
        _write_videos(folder / f"{count}/data", count, FRAMES, size)
        for words in _commands(count):
            frames = f", {count * FRAMES} frames" * ("data" in words)
            yield words.split()[0] + frames, run_command(words, folder / str(count))


def on_one_video(folder: Path, size: tuple[int, int]) -> Rows:
    """The commands whose time depends on the size of a frame."""
    _write_videos(folder / "data", 1, FRAMES, size)
    for words in (words for words in _commands(1) if "data" in words):
        yield f"{words.split()[0]} of {FRAMES} frames", run_command(words, folder)
    if find_spec("transformers"):
        words = "label data/images/val/0 --out labelled --every 6"
        yield f"label of {len(range(0, FRAMES, 6))} frames", run_command(words, folder)


def loading(folder: Path, size: tuple[int, int]) -> Rows:
    """On one thread, as in a loader's worker."""
    _write_videos(folder / "data", 1, 4, size)
    run_command(PREPARE, folder)
    pipeline = load_config("gvps_r50_cityscapes-vps.py").train_pipeline
    with DefaultScope.overwrite_default_scope("mmgvps"):
        dataset = VideoDataset({"type": "KittiStep", "root": folder / "data"}, pipeline)
    item, clock = dataset.items[1], Clock(torch.device("cpu"))
    files = dataset.pipeline.transforms[0].sources(item["previous"], item["frame"])
    del files["camera"]
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    for _ in range(21):
        clock.timed("step", dataset.__getitem__)(1)
        clock.timed("decoding alone", lambda: [cv2.imread(s.path, -1) for s in files.values()])()
    cv2.setNumThreads(threads)
    yield f"loading and augmenting a prepared pair of {size[1]}x{size[0]}", clock.report()
