"""Each flow estimator's error and time on one pair with measured forward flow."""

import argparse
from functools import partial
from pathlib import Path
from timeit import repeat

import numpy as np

from mmgvps.geometry.flow import DIS
from mmgvps.geometry.networks import RAFT
from mmgvps.io.fields import read_flow_vectors
from mmgvps.io.images import read_image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("first", "second", "flow"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--raft", action="store_true", help="also RAFT, which downloads weights")
    args = parser.parse_args()
    pair, truth = (read_image(args.first), read_image(args.second)), read_flow_vectors(args.flow)
    known = ~np.isnan(truth[..., 0])
    lengths = np.linalg.norm(truth[known], axis=1)
    print(f"no estimate: end-point error {lengths.mean():.2f} px")
    estimators = {
        f"DIS {preset}": DIS(preset, "forward") for preset in ("ultrafast", "fast", "medium")
    }
    estimators["DIS ultrafast, coarser"] = DIS("ultrafast", "forward", coarser=1)
    for name, estimator in (estimators | ({"RAFT": RAFT()} if args.raft else {})).items():
        errors = np.linalg.norm(estimator(*pair).vectors[known] - truth[known], axis=1)
        outliers = (errors > np.maximum(3, 0.05 * lengths)).mean()  # KITTI's definition
        seconds = np.median(repeat(partial(estimator, *pair), number=1))
        print(f"{name}: {errors.mean():.2f} px, {outliers:.1%} outliers, {1000 * seconds:.0f} ms")


if __name__ == "__main__":
    main()
