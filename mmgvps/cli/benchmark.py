"""`mmgvps benchmark`."""

import argparse
import platform
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mmgvps.cli.options import add_tuning
from mmgvps.errors import InputError
from mmgvps.io.files import write_json
from mmgvps.io.output_folder import check_report_file

FORMAT = 1
GROUPS = ["street", "paper", "crowd", "training"]
ON_REQUEST = ["commands", "long", "scoring", "loading", "large", "width"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--only",
        nargs="+",
        choices=GROUPS + ON_REQUEST,
        default=GROUPS,
        help="default: the first four",
    )
    add("--frames", type=int, default=200, metavar="N", help="of the videos of long and width")
    add("--video", type=Path, metavar="INPUT", help="in place of synthetic frames")
    add("--repeats", type=int, default=3, metavar="N", help="timed frames of a slow model")
    add("--scale", type=float, default=1.0, help="shrinks the synthetic frames, for a quick try")
    add("--json", type=Path, metavar="FILE", help="also write the figures here")
    add_tuning(parser)


def run(args: argparse.Namespace) -> None:
    if args.repeats < 1 or not 0 < args.scale <= 2:
        raise InputError("--repeats is at least 1, and --scale is above 0 and at most 2")
    check_report_file(args.json, "groups")

    import torch

    from mmgvps.benchmark import suite
    from mmgvps.benchmark.cases import Bench
    from mmgvps.deploy.tuning import choose_device

    options = (args.precision, args.compile, args.repeats, args.scale, args.video, args.frames)
    bench = Bench(choose_device(args.device), *options, Path())
    on_gpu = bench.device.type == "cuda"
    setup = {
        "device": torch.cuda.get_device_name(bench.device) if on_gpu else platform.machine(),
        "threads": torch.get_num_threads(),
        "precision": str(bench.dtype).removeprefix("torch."),
        "compile": args.compile,
        "torch": torch.__version__,
    }
    print(", ".join(f"{key} {value}" for key, value in setup.items()))
    print("Medians in ms. A ratio is the time over that of its group's first row.")
    groups: dict[str, Any] = {}
    for group in args.only:
        print()
        rows = groups[group] = {}
        with TemporaryDirectory() as folder:
            bench.folder = Path(folder)
            for name, report in getattr(suite, group)(bench):
                rows[name] = report
                report["ratio"] = report["ms"]["step"] / next(iter(rows.values()))["ms"]["step"]
                print(suite.format_row(name, report), flush=True)
                if args.json:
                    write_json(args.json, {"format": FORMAT, **setup, "groups": groups}, indent=1)
