"""`train` and `test`: the commands behind mim's scripts."""

import argparse
import os
from pathlib import Path
from typing import Any

from mmgvps.cli.options import parse_settings
from mmgvps.io.results import WRITERS


def _add_common(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--work-dir", help="folder for logs and checkpoints")
    parser.add_argument("--data-root", help="the data set's folder, in place of the config's")
    parser.add_argument(
        "--cfg-options", nargs="+", default=[], metavar="KEY=VALUE", help="override config values"
    )
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    parser.add_argument("--local-rank", "--local_rank", default="0", help=argparse.SUPPRESS)


def add_train_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a config file, or the file name of a shipped one")
    parser.add_argument("--amp", action="store_true", help="train in bfloat16")
    parser.add_argument(
        "--resume", nargs="?", const="auto", help="a checkpoint; alone, the work folder's latest"
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace an earlier run in the work folder"
    )
    _add_common(parser)


def add_test_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a config file, or the file name of a shipped one")
    parser.add_argument("checkpoint", help="a checkpoint file or a shipped model's name")
    parser.add_argument("--show-dir", metavar="DIR", help="draw each frame beside its truth")
    parser.add_argument("--split", help="the split to test on, in place of the config's")
    parser.add_argument("--format", choices=list(WRITERS), help="also write the predictions")
    parser.add_argument("--out", metavar="DIR", help="where to (default: WORK_DIR/results)")
    _add_common(parser)


def _configure(args: argparse.Namespace) -> Any:
    from mmgvps.checkpoints.configs import load_config

    os.environ.setdefault("LOCAL_RANK", args.local_rank)
    config = load_config(args.config, args.data_root)
    config.merge_from_dict(parse_settings(args.cfg_options))
    config.launcher = args.launcher
    config.work_dir = args.work_dir or config.get("work_dir", f"work_dirs/{Path(args.config).stem}")
    config.setdefault("runner_type", "mmgvps.VideoRunner")
    return config


def train(args: argparse.Namespace) -> None:
    from mmgvps.engine.work_folder import latest_checkpoint
    from mmgvps.registry import RUNNERS

    config = _configure(args)
    if args.amp:
        config.optim_wrapper.type = "mmgvps.Bf16OptimWrapper"
    # With nothing to resume, a requeued job starts as the config says, `load_from` included.
    latest = latest_checkpoint(Path(config.work_dir)) if args.resume == "auto" else args.resume
    if latest:
        config.resume, config.load_from = True, str(latest)
    if args.overwrite:
        config.overwrite = True
    RUNNERS.build(config).train()


def test(args: argparse.Namespace) -> None:
    from mmgvps.checkpoints.configs import reader_of
    from mmgvps.registry import RUNNERS

    config = _configure(args)
    config.resume, config.load_from = False, args.checkpoint
    if args.split:
        reader_of(config, "test_dataloader").split = args.split
    if args.show_dir:
        show = {"type": "mmgvps.ShowTracks", "folder": args.show_dir}
        config.custom_hooks = [*config.get("custom_hooks", []), show]
    if args.format or args.out:
        folder = args.out or f"{config.work_dir}/results"
        files = {"type": "mmgvps.ResultFiles", "folder": folder, "format": args.format or "step"}
        metrics = config.test_evaluator
        config.test_evaluator = [*(metrics if isinstance(metrics, list) else [metrics]), files]
    RUNNERS.build(config).test()
