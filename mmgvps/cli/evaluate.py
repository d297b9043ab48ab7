"""`mmgvps eval`."""

import argparse
from pathlib import Path

import cv2

from mmgvps.cli.options import add_classes, open_reader
from mmgvps.datasets.readers.catalogue import READERS
from mmgvps.errors import InputError
from mmgvps.evaluation.offline import evaluate
from mmgvps.evaluation.report import format_report
from mmgvps.io.files import read_json, write_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("truth", type=Path, help="the data set's root, or its folder of label folders")
    add("prediction", type=Path, help="a submission, or what predict or test wrote")
    add("--dataset", required=True, choices=list(READERS))
    add("--split", default="val", help="default: val")
    add_classes(parser)
    add("--windows", nargs="+", type=int, metavar="N", help="default: the benchmark's")
    add("--json", type=Path, metavar="FILE", help="also write the report here")
    add("--switches", action="store_true", help="list the id switches")


def _is_report(path: Path) -> bool:
    try:
        return "per_window" in (content := read_json(path)) and "format" in content
    except (InputError, TypeError):
        return False


def run(args: argparse.Namespace) -> None:
    if args.json and args.json.is_file() and args.json.stat().st_size and not _is_report(args.json):
        raise InputError(f"{args.json}: exists and is not an earlier report; choose another name")
    cv2.setNumThreads(1)  # the frames are spread over the cores already
    report = evaluate(open_reader(args, args.truth, args.split), args.prediction, args.windows)
    print(format_report(report))
    if args.switches:
        line = "video {video}, frame {frame}: {class} {object} went from track {from} to {to}"
        for switch in report["id_switches"]:
            print(line.format(**switch))
    if args.json:
        write_json(args.json, report, indent=1)
