"""`mmgvps prepare`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from mmgvps.cli.options import (
    add_classes,
    add_given_geometry,
    given_geometry,
    open_reader,
    parse_settings,
)
from mmgvps.datasets.cache import DEFAULT_FOLDER
from mmgvps.datasets.readers.catalogue import READERS
from mmgvps.io.files import MissingFilesError
from mmgvps.parallel import default_workers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("dataset", choices=list(READERS))
    add("root", type=Path, help="the data set's folder")
    add("--splits", nargs="+", default=["train", "val"], help="default: train val")
    add("--cache", type=Path, metavar="DIR", help=f"default: ROOT/{DEFAULT_FOLDER}")
    estimator: dict[str, Any] = {"nargs": "+", "metavar": ("NAME", "KEY=VALUE")}
    add(
        "--stereo",
        **estimator,
        help="SGBM, ExportedStereo or none (default: the data set's depth, else SGBM if stereo)",
    )
    add(
        "--flow-estimator",
        **estimator,
        default=["DIS", "preset=medium"],
        help="DIS, RAFT or none (default: DIS preset=medium)",
    )
    add_given_geometry(parser)
    add_classes(parser)
    add("--device", help="of RAFT and ExportedStereo (default: CUDA where there is one)")
    add("--workers", type=int, default=default_workers(), metavar="N", help="threads")
    add("--overwrite", action="store_true", help="replace a cache that has other settings")


def _estimator(words: list[str]) -> dict[str, Any] | None:
    return None if words[0] == "none" else {"type": words[0], **parse_settings(words[1:])}


def run(args: argparse.Namespace) -> None:
    readers = [open_reader(args, args.root, split) for split in args.splits]

    from mmgvps.datasets.preparation import Preparation
    from mmgvps.deploy.tuning import choose_device

    folder = args.cache or args.root / DEFAULT_FOLDER
    stereo = _estimator(args.stereo) if args.stereo else "auto"
    flow, device = _estimator(args.flow_estimator), choose_device(args.device)
    work = Preparation(readers, folder, given_geometry(args), stereo, flow, device)
    try:
        made = work.run(max(args.workers, 1), args.overwrite)
    except MissingFilesError as error:
        print(*(f"missing: {path}" for path in error.paths), sep="\n", file=sys.stderr)
        raise
    print(f"{len(work.jobs)} frames are ready; {made} files were made in {folder}")
    if statistics := (work.cache.manifest or {}).get("depth_stats"):
        print("Depth has the mean {} m and the deviation {} m".format(*statistics))
