"""`mmgvps export`."""

import argparse
from pathlib import Path

from mmgvps.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="shipped name, checkpoint or config")
    add("--checkpoint", metavar="FILE", help="the weights, when the model is a config")
    add("--out", required=True, type=Path, metavar="FILE.onnx")
    add(
        "--flow-direction",
        choices=["backward", "forward"],
        default="backward",
        help="of the flow that temporal fusion will get (default: backward, as DIS gives it)",
    )
    add("--overwrite", action="store_true", help="replace the file")


def run(args: argparse.Namespace) -> None:
    if args.out.suffix != ".onnx":
        raise InputError(f"{args.out}: the name must end in .onnx")
    if args.out.exists() and not args.overwrite:
        raise InputError(f"{args.out}: exists; choose another name or pass --overwrite")

    from mmgvps.apis.loading import load_model
    from mmgvps.deploy.onnx import export

    export(*load_model(args.model, args.checkpoint), args.out, args.flow_direction)
    print(f"Wrote {args.out}")
