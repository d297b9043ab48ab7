"""Trains `street`'s network and a small Panoptic FPN for equal core time, and sets PQ against time.

It runs where `gvps_street.py` would. A model that has been trained is only scored.
"""

import argparse
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.hooks import Hook

from mmgvps import VPSInferencer
from mmgvps.allocator import reuse_freed_memory
from mmgvps.checkpoints.configs import load_config
from mmgvps.cli.options import parse_settings
from mmgvps.deploy.tuning import cast_convolutions, fold_norms
from mmgvps.models.layers.building import fastest_float
from mmgvps.registry import RUNNERS

CONFIGS = {"street": "gvps_street.py", "panoptic-fpn": "gvps_tracked-panoptic-fpn.py"}


class CoreTime(Hook):
    """A warm-up, a plateau and a decay, in seconds of this process's core time instead of steps."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    def before_train(self, runner: Any) -> None:
        self.rates = [group["lr"] for group in runner.optim_wrapper.param_groups]
        self.start = time.process_time()

    def before_train_iter(self, runner: Any, *_: Any, **__: Any) -> None:
        left = 1 - (time.process_time() - self.start) / self.seconds
        factor = max(min(0.05 + runner.iter / 100, 1, left / 0.6), 0)
        for group, rate in zip(runner.optim_wrapper.param_groups, self.rates, strict=True):
            group["lr"] = factor * rate
        runner.train_loop.stop_training = left <= 0


def train(name: str, folder: Path, seconds: float) -> None:
    config = load_config(CONFIGS[name])
    config.update(work_dir=str(folder), runner_type="VideoRunner", param_scheduler=None)
    config.update(val_cfg=None, val_dataloader=None, val_evaluator=None, overwrite=True)
    config.train_cfg.max_iters, config.optim_wrapper.optimizer.lr = 10**6, 2e-3
    runner = RUNNERS.build(config)
    runner.register_hook(CoreTime(seconds))
    runner.train()
    runner.save_checkpoint(str(folder), "final.pth", save_optimizer=False, by_epoch=False)


def measure(name: str, folder: Path, pixels: int, settings: list[str]) -> tuple[dict, float]:
    """The scores on the validation stills at that area, and the median ms of a frame."""
    config = load_config(CONFIGS[name])
    config.merge_from_dict(parse_settings(settings))
    config.test_dataloader.dataset.pipeline[1].update(min_pixels=pixels, max_pixels=pixels)
    config.update(work_dir=str(folder), runner_type="VideoRunner", log_level="WARNING")
    config.load_from = str(folder / "final.pth")
    config.dump(str(folder / "sized.py"))
    runner = RUNNERS.build(config)
    scores = runner.test()

    vps = VPSInferencer(folder / "sized.py", config.load_from, device="cpu")
    half = fastest_float(torch.device("cpu"))
    if name != "street":  # which the inferencer has tuned alike
        fold_norms(vps.model, lambda: vps.step(np.zeros((128, 128, 3), np.uint8)))
        cast_convolutions(vps.model, half)
    seconds = []
    for image in 3 * [item["frame"].image() for item in runner.test_dataloader.dataset.items]:
        vps.reset()
        start = time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16, name != "street" and half == torch.bfloat16):
            vps.step(image)
        seconds.append(time.perf_counter() - start)
    return scores, 1000 * statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=list(CONFIGS))
    parser.add_argument("work_dir", type=Path)
    parser.add_argument("--seconds", type=float, default=3600)
    parser.add_argument("--pixels", type=int, nargs="+", default=[230_000, 465_750, 920_000])
    parser.add_argument("--cfg-options", nargs="+", default=[], help="for the scoring")
    args = parser.parse_args()
    reuse_freed_memory()
    if not (args.work_dir / "final.pth").exists():
        train(args.model, args.work_dir, args.seconds)
    for pixels in args.pixels:
        scores, ms = measure(args.model, args.work_dir, pixels, args.cfg_options)
        shown = ", ".join(f"{k} {v:.1f}" for k, v in scores.items() if k.startswith("PQ"))
        print(f"{pixels} pixels: {ms:.0f} ms, {shown}")


if __name__ == "__main__":
    main()
