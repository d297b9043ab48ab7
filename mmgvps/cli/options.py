"""Options that several commands share."""

import argparse
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

from mmgvps.datasets.given_geometry import GivenGeometry
from mmgvps.datasets.readers import catalogue
from mmgvps.datasets.readers.base import Reader
from mmgvps.errors import InputError


def _metres(unit: str) -> float:
    with suppress(ValueError, ZeroDivisionError):
        if (metres := {"m": 1, "cm": 0.01, "mm": 0.001}.get(unit) or float(Fraction(unit))) > 0:
            return metres
    raise argparse.ArgumentTypeError(f"is m, cm, mm or a number such as 1/256, not {unit}")


def add_given_geometry(parser: argparse.ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--depth", type=Path, metavar="DIR", help="depth files")
    either.add_argument(
        "--disparity", type=Path, metavar="DIR", help="disparity files, either sign"
    )
    parser.add_argument(
        "--depth-unit",
        type=_metres,
        metavar="UNIT",
        help="of --depth: m, cm, mm, or a number of metres (default: m, and 1/256 m in a PNG)",
    )
    parser.add_argument("--flow", type=Path, metavar="DIR", help="flow files")
    parser.add_argument(
        "--flow-direction",
        choices=["forward", "backward"],
        default="forward",
        help="of --flow: forward files (default) are named after the earlier frame, backward ones "
        "after the later",
    )


def given_geometry(args: argparse.Namespace) -> GivenGeometry:
    return GivenGeometry(
        args.depth, args.disparity, args.flow, args.flow_direction, args.depth_unit
    )


def add_device(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--device", help="such as cpu or cuda:1 (default: CUDA where there is one)")
    add(
        "--precision",
        choices=["auto", "float32", "bfloat16", "int8"],
        default="auto",
        help="auto (default) is the fastest that the model and the device have",
    )


def add_tuning(parser: argparse.ArgumentParser) -> None:
    add_device(parser)
    parser.add_argument(
        "--compile", action="store_true", help="use torch.compile, which is slow to start"
    )


def add_bits(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--bits", type=int, metavar="N", help="the camera's bit depth, for 16-bit images"
    )


def add_classes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--classes", metavar="NAME|FILE", help="a label space in place of the data set's own"
    )


def open_reader(args: argparse.Namespace, root: Path, split: str) -> Reader:
    return catalogue.READERS[args.dataset](root, split, args.classes)


def parse_settings(words: list[str]) -> dict[str, Any]:
    """KEY=VALUE words, read as mmdet reads `--cfg-options`."""
    from mmengine.config import DictAction

    if not all("=" in word for word in words):
        raise InputError(f"expected KEY=VALUE, got {' '.join(words)}")
    parsed = argparse.Namespace()
    DictAction([], "settings")(None, parsed, words)
    return parsed.settings
