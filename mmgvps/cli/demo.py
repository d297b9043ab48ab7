"""`mmgvps demo`."""

import argparse
from pathlib import Path

from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.datasets.synthetic.render import street_camera
from mmgvps.evaluation.offline import evaluate
from mmgvps.evaluation.report import format_report
from mmgvps.io.output_folder import check_outputs, output_folder
from mmgvps.io.results import StepWriter
from mmgvps.structures.frame import Frame

FRAMES = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: mmgvps-demo")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in --out")


def run(args: argparse.Namespace) -> None:
    from mmgvps.apis.writing import outputs_of, write_video

    street = SyntheticStreet("demo", clips=1, frames=FRAMES)
    (video,) = street.videos()
    # The default folder only ever holds an earlier demo, so running the demo again just works.
    out, overwrite = args.out or Path("mmgvps-demo"), args.overwrite or not args.out
    outputs = outputs_of(out, [video.name], ["step"])
    check_outputs(out, outputs, overwrite)

    from mmgvps.apis.inferencer import VPSInferencer

    vps = VPSInferencer("synthetic", calib=street_camera(street.size), fps=street.fps)
    frames = (
        Frame(frame.image(), frame.right(), name=frame.name)
        for frame in video.frames
        if frame.image and frame.right
    )
    with output_folder(out, outputs, overwrite) as folder:
        write_video(vps, frames, folder, video.name, [StepWriter(folder, vps.label_space)], FRAMES)
    print(format_report(evaluate(street, out)))
    print(f"\nThe clip is synthetic and was not trained on. Watch {out / video.name}.mp4")
