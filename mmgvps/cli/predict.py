"""`mmgvps predict`."""

import argparse
from pathlib import Path

from mmgvps.cli.options import add_bits, add_given_geometry, add_tuning, given_geometry
from mmgvps.errors import InputError
from mmgvps.io.output_folder import check_outputs, output_folder
from mmgvps.io.results import WRITERS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="video file, folder of frames or image",
    )
    add("--out", required=True, type=Path, metavar="DIR", help="folder for the results")
    add("--right", type=Path, metavar="INPUT", help="the rectified right view")
    add("--calib", type=Path, metavar="FILE", help="stereo calibration")
    add_given_geometry(parser)
    add("--fps", type=float, metavar="N", help="frame rate (default: the video file's own times)")
    add_bits(parser)
    add(
        "--model",
        default="street",
        help="shipped name (default: street), checkpoint, config or ONNX",
    )
    add("--checkpoint", metavar="FILE", help="the weights, when --model is a config")
    add_tuning(parser)
    add("--format", choices=list(WRITERS), default="step", help="a format to write beside STEP's")
    add("--overwrite", action="store_true", help="replace earlier results of the same names")


def _check_arguments(args: argparse.Namespace, names: list[str]) -> None:
    if args.right and not args.calib:
        raise InputError(f"{args.right}: a right view needs --calib")
    if args.right and len(names) > 1:
        raise InputError(f"{args.right}: --right goes with one INPUT, got {len(names)}")


def run(args: argparse.Namespace) -> None:
    from mmgvps.apis.recording import Recording
    from mmgvps.apis.writing import outputs_of, write_video
    from mmgvps.io.video import check_distinct

    given = given_geometry(args)
    recordings = [Recording(p, args.right, given, args.calib, args.bits) for p in args.inputs]
    names = [recording.left.name for recording in recordings]
    check_distinct(zip(args.inputs, names, strict=True))
    _check_arguments(args, names)
    formats = list(dict.fromkeys(["step", args.format]))
    outputs = outputs_of(args.out, names, formats)
    others = (args.right, args.calib, args.depth, args.disparity, args.flow, args.checkpoint)
    inputs = [*args.inputs, Path(args.model), *map(Path, filter(None, others))]
    check_outputs(args.out, outputs, args.overwrite, inputs)  # before the slow import

    from mmgvps.apis.inferencer import VPSInferencer

    vps = VPSInferencer(
        args.model,
        args.checkpoint,
        device=args.device,
        precision=args.precision,
        compile=args.compile,
        calib=args.calib,
        fps=args.fps,
    )
    with output_folder(args.out, outputs, args.overwrite, inputs) as folder:
        writers = [WRITERS[name](folder, vps.label_space) for name in formats]
        try:
            for recording in recordings:
                left = recording.left
                write_video(
                    vps, recording, folder, left.name, writers, left.length, left.fps, left.files
                )
        finally:
            for writer in writers:
                if writer.entries:
                    writer.finish(writer.entries)
    print(f"Results are in {args.out}")
