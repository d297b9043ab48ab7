"""`mmgvps label` and `mmgvps fit-decoder`."""

import argparse
from pathlib import Path
from typing import Any

from mmgvps.cli.options import add_bits, add_classes, add_device, open_reader
from mmgvps.datasets.readers.catalogue import READERS
from mmgvps.errors import InputError
from mmgvps.io.output_folder import OutputFolder, remove_outputs
from mmgvps.parallel import Share

DETECTOR = "facebook/detr-resnet-50"
SEGMENTER = "facebook/sam2.1-hiera-tiny"
BACKBONE = "facebook/dinov2-base"


def _add_networks(parser: argparse.ArgumentParser, backbone: str | None, sam: str | None) -> None:
    for option, default, kind in (
        ("--backbone", backbone, "DINOv2"),
        ("--segmenter", sam, "SAM 2"),
    ):
        text = f"a {kind} (default: {default or 'the one that the decoder was trained on'})"
        parser.add_argument(option, default=default, metavar="NAME|DIR", help=text)
    add_device(parser)


def add_label_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="video file, folder or image")
    add("--out", required=True, type=Path, metavar="DATASET", help="a new one, or one to add to")
    add("--boxes", type=Path, metavar="COCO.json", help="your boxes or masks of things")
    add("--split", default="train", help="default: train")
    add("--every", type=int, default=1, metavar="N", help="label every N-th frame")
    add("--stills", action="store_true", help="no folder is a video")
    add_bits(parser)
    add("--own-vehicle", action="store_true", help="the bonnet is a class of its own, not void")
    add("--format", nargs="+", default=[], choices=["coco", "mot"], help="also write these")
    add("--decoder", type=Path, metavar="FILE", help="from fit-decoder (default: for streets)")
    add("--detector", default=DETECTOR, metavar="NAME|DIR", help=f"a DETR (default: {DETECTOR})")
    _add_networks(parser, None, None)
    add("--overwrite", action="store_true", help="label these inputs anew")


def add_fit_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("root", type=Path, help="a data set with a few labelled frames")
    add("--out", required=True, type=Path, metavar="FILE.safetensors")
    add("--dataset", default="kitti-step", choices=list(READERS), help="default: kitti-step")
    add("--split", default="train", help="default: train")
    add_classes(parser)
    add("--steps", type=int, default=400, metavar="N", help="default: 400")
    add("--copies", type=int, default=2, metavar="N", help="altered ones a frame (default: 2)")
    add("--cache", type=Path, metavar="DIR", help="keep the features here for another run")
    _add_networks(parser, BACKBONE, SEGMENTER)
    add("--overwrite", action="store_true", help="replace the file")


def _hardware(args: argparse.Namespace) -> tuple[Any, Any]:
    from mmgvps.deploy.tuning import choose_device, choose_dtype
    from mmgvps.labelling.hub import import_transformers

    logging = import_transformers().logging  # its reports on loading would bury ours
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    device = choose_device(Share.of_this_process().device(args.device))
    return device, choose_dtype(args.precision, device)


def label(args: argparse.Namespace) -> None:
    if args.every < 1 or Path(args.split).name != args.split or args.split[:1] in ("", "."):
        raise InputError("--every is at least 1, and --split is a folder's name")
    from mmgvps.labelling.boxes import GivenBoxes
    from mmgvps.labelling.clips import open_clips

    clips = open_clips(args.inputs, args.every, args.stills, args.bits)
    given = GivenBoxes(args.boxes) if args.boxes else None

    from mmgvps.labelling.dataset import LabelledSet, with_stored_things
    from mmgvps.labelling.decoder import STREET, read_decoder
    from mmgvps.labelling.features import Encoder
    from mmgvps.labelling.job import Job, needs_detector
    from mmgvps.labelling.teacher import Teacher, without_own_vehicle

    decoder, detects = read_decoder(args.decoder or STREET), needs_detector(clips, given)
    space = with_stored_things(decoder.space, args.out)
    space = given.extend(space) if given else space
    target = LabelledSet(
        args.out, args.split, space if args.own_vehicle else without_own_vehicle(space)
    )
    if (share := Share.of_this_process()).processes > 1 and args.format:
        raise InputError("--format needs one process: run it so once all frames are labelled")
    if not (clips := list(share.take(clips))):
        return
    exports = {target.export_name(kind, clip.name) for kind in args.format for clip in clips}
    replaced = [name for name in exports if not target.is_ours(name)]
    if args.overwrite:
        replaced += [name for clip in clips for name in target.folders(clip.name)]
        replaced += [target.export_name("mot", clip.name) for clip in clips]
    inputs = [*(clip.origin for clip in clips), *filter(None, [args.boxes, args.decoder])]
    OutputFolder(args.out).check(replaced, args.overwrite, inputs)

    backbone, sam = (
        getattr(args, role) or decoder.about[role] for role in ("backbone", "segmenter")
    )
    teacher = Teacher(decoder, space, Encoder(backbone, sam, *_hardware(args)), args.detector)
    target.open(teacher.sources(detects) + ([given.source] if given else []))
    remove_outputs(args.out, replaced)
    job = Job(teacher, target, given)
    job.run(clips)
    for kind in args.format:
        target.export(kind, job.indices)
    print(f"{job.made} frames were labelled into {args.out}. Check them in {target.draw_sheet()}")


def fit_decoder(args: argparse.Namespace) -> None:
    if args.out.suffix != ".safetensors" or args.steps < 1 or args.copies < 0:
        raise InputError("--out must end in .safetensors, and --steps and --copies are counts")
    OutputFolder(args.out.parent).check([args.out.name], args.overwrite)
    reader = open_reader(args, args.root, args.split)

    from mmgvps.labelling.decoder import write_decoder
    from mmgvps.labelling.features import Encoder
    from mmgvps.labelling.fitting import fit_on_reader

    encoder = Encoder(args.backbone, args.segmenter, *_hardware(args))
    write_decoder(args.out, fit_on_reader(reader, encoder, args.copies, args.steps, args.cache))
    print(f"Wrote {args.out}")
