"""`mmgvps demo`."""

import argparse
from pathlib import Path

from mmgvps.apis.plan import Plan
from mmgvps.apis.recording import Frames
from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.datasets.synthetic.render import street_camera
from mmgvps.evaluation.offline import evaluate
from mmgvps.evaluation.report import format_report
from mmgvps.structures.frame import Frame

FRAMES = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: mmgvps-demo")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in --out")


def run(args: argparse.Namespace) -> None:
    street = SyntheticStreet("demo", clips=1, frames=FRAMES)
    (video,) = street.videos()
    # The default folder only ever holds an earlier demo, so running the demo again just works.
    out, overwrite = args.out or Path("mmgvps-demo"), args.overwrite or not args.out
    plan = Plan(out, overwrite=overwrite)
    plan.check([video.name])

    from mmgvps.apis.inferencer import VPSInferencer
    from mmgvps.apis.writing import write_videos

    vps = VPSInferencer("synthetic", calib=street_camera(street.size), fps=street.fps)
    frames = (
        Frame(frame.image(), frame.right(), name=frame.name)
        for frame in video.frames
        if frame.image and frame.right
    )
    write_videos(vps, [Frames(frames, None, street.fps, video.name, in_metres=True)], plan)
    print(format_report(evaluate(street, out)))
    print(f"\nThe clip is synthetic and was not trained on. Open {out / video.name}.html")
    print("\nFor your own video:\n    mmgvps predict VIDEO --out results")
