"""The paper's Table 2 on the synthetic street. Finished runs in the work folder are not redone."""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from mmengine.dataset import Compose

from mmgvps.allocator import reuse_freed_memory
from mmgvps.checkpoints.configs import load_config
from mmgvps.cli.options import parse_settings
from mmgvps.evaluation.metrics import VPQMetric
from mmgvps.evaluation.vpq import qualities
from mmgvps.io.files import write_json
from mmgvps.models.segmentors.gvps import GVPS
from mmgvps.models.segmentors.stream import Stream
from mmgvps.registry import METRICS, MODELS, RUNNERS, TRANSFORMS

Options = dict[str, Any]
NO_FUSION: Options = {"model.neck": None}
NO_BOXES: Options = {"model.head.box_branch": None}
PRETRAINING = NO_FUSION | NO_BOXES | {"optim_wrapper.optimizer.lr": 4e-3}
TRAINED = {"V0": NO_FUSION | NO_BOXES, "V1": NO_FUSION, "V2": NO_BOXES, "V5": {}}
GATED: Options = {"config": "gvps_gated_tiny_synthetic.py"}
AT_TEST = {  # changes that need no training
    "V3": {"model.tracker.iou_weight": 0},
    "V4": {"model.tracker.kernel_weight": 0, "model.tracker.threshold": 0.3},
    "alone": {"model.type": "Forgetful"},
}
THINGS = 2  # of the street's classes


@TRANSFORMS.register_module()
class Remembered:
    """Renders, matches and estimates the flow of each frame once for all runs."""

    clips: ClassVar[dict[tuple, dict]] = {}

    def __init__(self, split: str, steps: list[Options]) -> None:
        self.split, self.steps = split, Compose(steps)

    def __call__(self, clip: dict) -> dict:
        key = (self.split, clip["video"], clip["position"])
        if key not in self.clips:
            self.clips[key] = self.steps(clip)
        return dict(self.clips[key])


@MODELS.register_module()
class Forgetful(GVPS):
    """Fuses each frame with itself, which shows what the past adds."""

    def segment(self, inputs: Any, sample: Any, stream: Stream) -> Any:
        stream.summary = None
        return super().segment(inputs, sample, stream)


@METRICS.register_module()
class CountsPerClip(VPQMetric):
    def compute_metrics(self, results: list) -> dict[str, float]:
        counts = [[clip.tubes[n].tolist() for n in (1, 2, 3, 4)] for clip in results]
        write_json(Path(self.json_file), counts)
        return {}


class Study:
    def __init__(self, folder: Path, options: Options) -> None:
        self.folder, self.options = folder, options

    def _runner(self, name: str, options: Options, split: str) -> Any:
        config = load_config(options.get("config", "gvps_v5_tiny_synthetic.py"))
        config.merge_from_dict(self.options | options)
        if split == "val":
            config.test_dataloader = config.val_dataloader
        config.val_dataloader = config.val_cfg = config.val_evaluator = None
        data = config["train_dataloader" if split == "train" else "test_dataloader"].dataset
        data.pipeline[:3] = [{"type": "Remembered", "split": split, "steps": data.pipeline[:3]}]
        config.default_hooks.checkpoint.update(interval=-1, save_best=None)
        config.update(
            work_dir=str(self.folder / name), log_level="WARNING", runner_type="VideoRunner"
        )
        return RUNNERS.build(config)

    def train(self, name: str, options: Options) -> str:
        weights = self.folder / name / "final.pth"
        if not weights.exists():
            runner = self._runner(name, options, "train")
            runner.train()
            runner.save_checkpoint(str(weights.parent), weights.name, save_optimizer=False)
        return str(weights)

    def score(
        self, name: str, options: Options, split: str, seed: int = 0, change: str = ""
    ) -> np.ndarray:
        """Fine-tune, and give the counts [clips, windows, 4, classes] on `split`."""
        steps = 3 * self.options.get("train_cfg.max_iters", 1000)
        start = self.train("pretrained", PRETRAINING | {"train_cfg.max_iters": steps})
        name = f"{name}-{seed}"
        weights = self.train(name, options | {"load_from": start, "randomness.seed": seed + 1})
        counts = self.folder / name / f"{split}{change}.json"
        if not counts.exists():
            metric = {"test_evaluator.type": "CountsPerClip", "test_evaluator.json_file": counts}
            options = options | AT_TEST.get(change, {}) | {"load_from": weights}
            self._runner(name, options | {k: str(v) for k, v in metric.items()}, split).test()
        return np.array(json.loads(counts.read_text()))


def vpq(counts: np.ndarray) -> np.ndarray:
    """From summed counts [..., windows, 4, classes] to [..., windows + mean, all/things/stuff]."""
    classes = 100 * qualities(counts)[0]
    groups = [classes, classes[..., :THINGS], classes[..., THINGS:]]
    scores = np.stack([np.nanmean(group, -1) for group in groups], -1)
    return np.concatenate([scores, scores.mean(-2, keepdims=True)], -2)


def gain(counts: np.ndarray, baseline: np.ndarray) -> str:
    """The difference in mean VPQ, with its 95% interval from redrawing the clips for both alike."""
    clips = len(counts)
    draws = np.random.default_rng(0).multinomial(clips, [1 / clips] * clips, 2000)
    draws = np.vstack([np.ones(clips), draws])
    drawn = (100 * qualities(np.tensordot(draws, each, 1))[0] for each in (counts, baseline))
    ours, theirs = (np.nanmean(classes, -1).mean(-1) for classes in drawn)
    low, high = np.percentile((ours - theirs)[1:], [2.5, 97.5])
    return f"{ours[0] - theirs[0]:+.1f} ({low:+.1f} to {high:+.1f})"


def print_table(rows: Iterable[tuple[str, np.ndarray, np.ndarray]], against: str) -> None:
    print(f"\n| | T=0 | T=1 | T=2 | T=3 | Mean | Against {against} |\n{'|---' * 7}|")
    for name, counts, baseline in rows:
        cells = ["/".join(f"{value:.1f}" for value in window) for window in vpq(counts.sum(0))]
        print("|", " | ".join([name, *cells, gain(counts, baseline)]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_dir", type=Path)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    parser.add_argument("--seeds", type=int, default=3, help="of V1 and the gated fusion")
    parser.add_argument("--cfg-options", nargs="+", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    reuse_freed_memory()
    study = Study(args.work_dir, parse_settings(args.cfg_options))

    counts = {name: study.score(name, options, args.split) for name, options in TRAINED.items()}
    counts |= {change: study.score("V5", {}, args.split, change=change) for change in ("V3", "V4")}
    print_table(((name, counts[name], counts["V5"]) for name in sorted(counts)), "V5")

    rows = [
        ("V5 without the past", study.score("V5", {}, args.split, change="alone"), counts["V1"])
    ]
    for seed in range(args.seeds):
        plain = study.score("V1", NO_FUSION, args.split, seed)
        for name, change in (("gated", ""), ("gated without the past", "alone")):
            gated = study.score("gated", GATED, args.split, seed, change)
            rows.append((f"{name}, seed {seed}", gated, plain))
    print_table(rows, "V1")


if __name__ == "__main__":
    main()
