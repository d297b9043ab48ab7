"""Turn a checkpoint into one small safetensors file that `predict` can load."""

import argparse
from pathlib import Path

from mmgvps.checkpoints.publishing import publish
from mmgvps.cli.main import report_errors

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="supplies the thresholds and the test pipeline")
    parser.add_argument("checkpoint")
    parser.add_argument("output", type=Path)
    parser.add_argument(
        "--detectron2", action="store_true", help="the checkpoint is one of Panoptic FCN's own"
    )
    raise SystemExit(report_errors(lambda args: publish(**vars(args)), parser.parse_args()))
