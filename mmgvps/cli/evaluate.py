"""`mmgvps eval`."""

import argparse
from pathlib import Path

import cv2

from mmgvps.cli.options import add_classes, open_reader
from mmgvps.datasets.readers.catalogue import READERS
from mmgvps.evaluation.offline import evaluate
from mmgvps.evaluation.report import format_report
from mmgvps.io.files import write_json
from mmgvps.io.output_folder import check_report_file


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


def run(args: argparse.Namespace) -> None:
    check_report_file(args.json, "per_window")
    cv2.setNumThreads(1)  # the frames are spread over the cores already
    report = evaluate(open_reader(args, args.truth, args.split), args.prediction, args.windows)
    print(format_report(report))
    if args.switches:
        line = "video {video}, frame {frame}: {class} {object} went from track {from} to {to}"
        for switch in report["id_switches"]:
            print(line.format(**switch))
    if args.json:
        write_json(args.json, report, indent=1)
