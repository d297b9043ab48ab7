"""Draw augmented training pairs with their depth, flow and targets."""

import argparse
from pathlib import Path

import numpy as np
from mmengine.registry import init_default_scope

from mmgvps.checkpoints.configs import load_config
from mmgvps.cli.main import report_errors
from mmgvps.io.images import write_png
from mmgvps.io.output_folder import OutputFolder
from mmgvps.registry import DATASETS
from mmgvps.visualization.batches import draw_sample


def browse(args: argparse.Namespace) -> None:
    names = [f"{number:04}.png" for number in range(args.count)]
    outputs = [*names, *(path.name for path in args.out.glob("[0-9]" * 4 + ".png"))]
    OutputFolder(args.out).check(outputs, args.overwrite)
    init_default_scope("mmgvps")
    dataset = DATASETS.build(load_config(args.config, args.data_root).train_dataloader.dataset)
    with OutputFolder(args.out).open(outputs, args.overwrite) as folder:
        for name in names:
            packed = dataset[np.random.randint(len(dataset))]
            write_png(folder / name, draw_sample(packed, dataset.reader.label_space))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--count", type=int, default=16)
    parser.add_argument("--data-root")
    parser.add_argument("--overwrite", action="store_true")
    raise SystemExit(report_errors(browse, parser.parse_args()))
