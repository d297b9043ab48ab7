"""Turn a checkpoint into one small safetensors file that `predict` can load."""

import argparse
from pathlib import Path

from mmgvps.apis.calibrating import calibrate
from mmgvps.checkpoints.publishing import publish
from mmgvps.cli.main import report_errors
from mmgvps.io.files import require_files


def main(args: argparse.Namespace) -> None:
    require_files(args.calibrate)
    publish(args.config, args.checkpoint, args.output, args.detectron2)
    if args.calibrate:
        equal = calibrate(args.output, args.calibrate)
        print(f"In int8, {equal:.1%} of these pixels have float32's class.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="supplies the thresholds and the test pipeline")
    parser.add_argument("checkpoint")
    parser.add_argument("output", type=Path)
    parser.add_argument(
        "--detectron2", action="store_true", help="the checkpoint is one of Panoptic FCN's own"
    )
    parser.add_argument(
        "--calibrate",
        type=Path,
        nargs="+",
        default=[],
        metavar="IMAGE",
        help="some 30 varied stills; the model then runs in int8 on an x86 CPU",
    )
    raise SystemExit(report_errors(main, parser.parse_args()))
