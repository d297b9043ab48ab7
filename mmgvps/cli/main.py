"""Argument parsing and the exit status."""

import argparse
import signal
import sys
from collections.abc import Callable, Sequence

from mmgvps import __version__
from mmgvps.allocator import reuse_freed_memory
from mmgvps.cli import benchmark, demo, evaluate, export, label, models, predict, prepare, run
from mmgvps.errors import InputError

COMMANDS = {
    "demo": (demo.add_arguments, demo.run, "segment a synthetic stereo clip and score it"),
    "predict": (predict.add_arguments, predict.run, "segment and track your own video"),
    "label": (label.add_label_arguments, label.label, "make a training set from video or stills"),
    "fit-decoder": (label.add_fit_arguments, label.fit_decoder, "teach `label` your own classes"),
    "eval": (evaluate.add_arguments, evaluate.run, "score result files against a data set"),
    "prepare": (prepare.add_arguments, prepare.run, "check a data set; cache its depth and flow"),
    "train": (run.add_train_arguments, run.train, "train a model from a config"),
    "test": (run.add_test_arguments, run.test, "score a checkpoint on a config's test data"),
    "benchmark": (benchmark.add_arguments, benchmark.run, "time our models and their peers"),
    "info": (models.add_info_arguments, models.info, "count a model's parameters and work"),
    "get": (models.add_get_arguments, models.get, "copy a shipped model and its whole config"),
    "export": (export.add_arguments, export.run, "write a model as ONNX"),
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("mmgvps", description="Video panoptic segmentation.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (add_arguments, _, summary) in COMMANDS.items():
        add_arguments(commands.add_parser(name, help=summary, description=summary))
    args = parser.parse_args(argv)
    reuse_freed_memory()
    return report_errors(COMMANDS[args.command][1], args)


def _terminate(number: int, _frame: object) -> None:
    raise SystemExit(128 + number)  # closes the outputs on its way


def report_errors(command: Callable[[argparse.Namespace], None], args: argparse.Namespace) -> int:
    """Run a command and give its exit status. A user's mistake becomes one line."""
    before = signal.signal(signal.SIGTERM, _terminate)
    try:
        command(args)
    except (InputError, OSError) as error:
        # A data loader's worker puts its traceback before the message.
        message = str(error).strip().splitlines()[-1].removeprefix("mmgvps.errors.InputError: ")
        print(f"mmgvps: error: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("mmgvps: interrupted", file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, before)
    return 0
