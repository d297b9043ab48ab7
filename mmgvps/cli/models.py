"""`mmgvps info` and `mmgvps get`."""

import argparse
import shutil
from pathlib import Path

from mmgvps.io.output_folder import OutputFolder

CONFIGS = {
    "street": "gvps_street.py",
    "street-large": "gvps_street-large.py",
    "synthetic": "gvps_tiny_synthetic.py",
}


def add_info_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="shipped name, checkpoint or config")
    size = {"nargs": 2, "metavar": ("HEIGHT", "WIDTH"), "default": [384, 1280]}
    parser.add_argument("--size", type=int, help="the network's (default: 384 1280)", **size)  # type: ignore[arg-type]


def add_get_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", choices=list(CONFIGS))
    parser.add_argument("--out", type=Path, default=Path(), metavar="DIR", help="default: here")
    parser.add_argument("--overwrite", action="store_true", help="replace the two files")


def info(args: argparse.Namespace) -> None:
    from mmengine.registry import DefaultScope

    from mmgvps.apis.loading import load_model
    from mmgvps.checkpoints.configs import load_config
    from mmgvps.deploy.counting import count_work
    from mmgvps.registry import MODELS

    with DefaultScope.overwrite_default_scope("mmgvps"):
        is_config = args.model.endswith(".py")
        model = (
            MODELS.build(load_config(args.model).model) if is_config else load_model(args.model)[0]
        )
    size, rows = count_work(model, *args.size)
    print(f"{model.label_space}\nAt {size[1]}x{size[0]}:")
    for name, (parameters, work) in rows.items():
        print(f"{name:<10}{parameters:>14,} parameters{work / 1e9:>10.2f} GMAC")


def get(args: argparse.Namespace) -> None:
    config, weights = f"{args.model}.py", f"{args.model}.safetensors"
    OutputFolder(args.out).check([config, weights], args.overwrite)

    from mmgvps.checkpoints.configs import load_config
    from mmgvps.checkpoints.files import SHIPPED

    args.out.mkdir(parents=True, exist_ok=True)
    load_config(CONFIGS[args.model]).dump(str(args.out / config))
    shutil.copyfile(SHIPPED[args.model], args.out / weights)
    print(f"Wrote {args.out / config} and {args.out / weights}")
