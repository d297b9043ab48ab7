"""`mmgvps predict`."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from mmgvps.allocator import loading_for_good
from mmgvps.apis.plan import DEFAULT, IN_METRES, Plan
from mmgvps.apis.recording import Recording
from mmgvps.cli.options import add_bits, add_given_geometry, add_tuning, given_geometry
from mmgvps.errors import InputError
from mmgvps.io.calibration import read_camera
from mmgvps.io.results import WRITERS
from mmgvps.io.video import check_distinct, videos_in
from mmgvps.parallel import Share
from mmgvps.structures.choice import Stretch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    kinds = "video, image, folder of frames or of videos, pipe, address, or - for standard input"
    add("inputs", nargs="+", metavar="INPUT", help=kinds)
    add("--out", required=True, type=Path, metavar="DIR", help="folder for the results")
    add(
        "--model", default="street", help="shipped name (default: street), checkpoint, config, ONNX"
    )
    add("--checkpoint", metavar="FILE", help="the weights, when --model is a config")
    add_tuning(parser)
    add_bits(parser)
    add("--offline", action="store_true", help="join broken tracks and drop flickers afterwards")
    add("--keep-frames", action="store_true", help="drop no frame of a live source")

    add = parser.add_argument_group("choosing").add_argument
    add("--start", type=float, default=0.0, metavar="S", help="the first second")
    add("--end", type=float, metavar="S", help="the second before which to stop")
    add("--every", type=int, default=1, metavar="N", help="take every N-th frame")
    add("--min-score", type=float, metavar="X", help="of a thing (default: the model's own)")
    add("--only", nargs="+", metavar="CLASS", help="all other classes become void")
    add("--ignore", type=Path, metavar="MASK", help="an image whose white pixels become void")

    add = parser.add_argument_group("times and metres").add_argument
    add("--fps", type=float, metavar="N", help="frame rate (default: the video file's own times)")
    add("--timestamps", type=Path, metavar="FILE", help="a line of seconds or a date per frame")
    add("--right", type=Path, metavar="INPUT", help="the right view")
    add("--side-by-side", action="store_true", help="each frame holds the left and the right view")
    add("--calib", nargs="+", type=Path, metavar="FILE", help="the calibration: one file or two")
    add_given_geometry(parser)

    add = parser.add_argument_group("outputs").add_argument
    saved = f"of {', '.join(DEFAULT + IN_METRES)} (default: the first three)"
    add(
        "--save",
        nargs="+",
        default=DEFAULT,
        choices=DEFAULT + IN_METRES,
        metavar="WHAT",
        help=saved,
    )
    add("--format", choices=list(WRITERS), default="step", help="a format to write beside STEP's")
    add("--overwrite", action="store_true", help="replace earlier results of the same names")
    add("--resume", action="store_true", help="continue a run that was stopped")


def _plan(args: argparse.Namespace, sources: list[str | Path]) -> Plan:
    files = (args.right, args.depth, args.disparity, args.flow, args.timestamps, args.ignore)
    inputs = [*sources, args.model, *(args.calib or ()), *filter(None, [*files, args.checkpoint])]
    outputs = (args.save, args.format, args.overwrite, args.resume)
    return Plan(args.out, *outputs, [Path(path) for path in inputs], args.offline)


def run(args: argparse.Namespace) -> None:
    calib = args.calib or []
    if (args.right or args.side_by_side) and not calib:
        raise InputError(f"{args.right or args.inputs[0]}: a right view needs --calib")
    sources = [video for source in args.inputs for video in videos_in(source)]
    if (single := args.right or args.timestamps) and len(sources) > 1:
        raise InputError(f"{single}: goes with one INPUT, got {len(sources)}")
    check_distinct(sources)
    plan, share, errors = _plan(args, sources), Share.of_this_process(), []
    if share.processes > 1 and plan.is_submission:
        raise InputError(f"--format {args.format} has one index, which one process must write")

    def failed(error: InputError) -> None:
        if len(sources) == 1 or plan.is_submission:
            raise error
        print(f"mmgvps: error: {error}", file=sys.stderr)
        errors.append(error)

    camera = read_camera(*calib) if calib else None
    if camera and args.disparity:  # only rectified views have one
        camera = replace(camera, lenses=())
    names = ["right", "bits", "fps", "timestamps", "side_by_side", "keep_frames"]
    options = {name: getattr(args, name) for name in names}
    options["stretch"] = Stretch(args.start, args.end, args.every)
    given, recordings = given_geometry(args), []
    for source in share.take(sources):
        try:
            recordings.append(Recording(source, given=given, camera=camera, **options))
        except InputError as error:
            failed(error)
    if recordings:
        plan.check([recording.name for recording in recordings])  # before the slow import

        with loading_for_good():
            from mmgvps.apis.inferencer import VPSInferencer
            from mmgvps.apis.writing import write_videos
            from mmgvps.deploy.int8 import leave_a_core

            names = ["precision", "compile", "min_score", "only", "ignore"]
            chosen = {name: getattr(args, name) for name in names}
            device = share.device(args.device)
            vps = VPSInferencer(args.model, args.checkpoint, device=device, calib=camera, **chosen)
        leave_a_core(vps.model)
        write_videos(vps, recordings, plan, failed)
    if errors:
        raise InputError(
            f"{len(errors)} of {len(sources)} inputs failed, the first being {errors[0]}"
        )
    print(f"Results are in {args.out}")
