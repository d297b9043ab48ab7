"""The share of pixels whose class differs from that of the frame before, moved by the flow."""

import argparse
from itertools import pairwise

import numpy as np

from mmgvps import read_results
from mmgvps.geometry.flow import DIS
from mmgvps.models.trackers.masks import Warp

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", help="the folder that `mmgvps predict` wrote")
    parser.add_argument("video")
    args = parser.parse_args()
    shares = []
    for before, now in pairwise(read_results(args.results, video=args.video)):
        flow = DIS("medium")(before.image, now.image)  # finer than the one that the model has
        moved = Warp(flow).labels(before.classes.astype(np.int32) + 1) - 1
        shares.append((moved != now.classes)[moved >= 0].mean())
    print(f"{np.mean(shares):.2%} of the pixels change their class from frame to frame")
