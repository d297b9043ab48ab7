"""Turn a training checkpoint into one small safetensors file that `predict` can load."""

import argparse
from pathlib import Path

from mmgvps.engine import checkpoints
from mmgvps.engine.configs import load_config
from mmgvps.io.classes import load_classes

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="supplies the thresholds and the test pipeline")
    parser.add_argument("checkpoint")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    if args.output.suffix != ".safetensors" or args.output.exists():
        parser.error(f"{args.output}: must be a new file whose name ends in .safetensors")

    config = load_config(args.config)
    space = load_classes(config.model.classes)
    checkpoint, stored = checkpoints.read_checkpoint(args.checkpoint)
    checkpoints.check_classes(stored, space)
    recipe = checkpoints.make_recipe(config, space)
    checkpoints.write_safetensors(args.output, checkpoint["state_dict"], recipe)
