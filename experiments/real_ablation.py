"""The paper's Table 2 with `street`'s network, on the cars of real stereo videos.

It runs where `gvps_street-stereo.py` would, and trains each variant that has no NAME.pth yet.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from ablation import gain

from mmgvps import VPSInferencer
from mmgvps.allocator import reuse_freed_memory
from mmgvps.checkpoints.configs import load_config
from mmgvps.datasets.readers.mots import KittiMots
from mmgvps.evaluation.overlap import Overlap
from mmgvps.evaluation.tally import Protocol, Tally
from mmgvps.evaluation.vpq import qualities
from mmgvps.registry import RUNNERS

Options = dict[str, Any]
WINDOWS, BLOCK, CAR = (1, 2, 3, 4), 7, 13  # frames; the bootstrap redraws whole blocks
NO_FUSION: Options = {"model.neck": None}
NO_BOXES: Options = {"model.head.test_cfg.use_boxes": False, "model.head.persistence": None}
NO_DEPTH: Options = {"model.backbone.depth": None, "model.head.loss_mask.omega": 0}
TRAINED = {
    "V5": {},
    "V0": NO_FUSION | NO_BOXES,
    "V1": NO_FUSION,
    "V2": NO_BOXES,
    "colour": NO_FUSION | NO_DEPTH,
}
TRACKER = {"type": "KernelFlowTracker", "_delete_": True}
PAPER: Options = {"model.tracker": TRACKER, "model.head.persistence": None}
SCORED = {name: (name, PAPER) for name in TRAINED} | {
    "V3": ("V5", PAPER | {"model.tracker": TRACKER | {"iou_weight": 0}}),
    "V4": ("V5", PAPER | {"model.tracker": TRACKER | {"kernel_weight": 0, "threshold": 0.3}}),
    "V5 without the past": ("V5", PAPER | {"model.type": "Forgetful"}),
    "V5 with street's tracker": ("V5", {}),
}


def configured(options: Options) -> Any:
    config = load_config("gvps_street-stereo.py")
    config.merge_from_dict(options)
    return config


def weights(name: str, folder: Path) -> Path:
    if not (path := folder / f"{name}.pth").exists():
        options = {"work_dir": str(folder / name), "runner_type": "VideoRunner"}
        runner = RUNNERS.build(configured(TRAINED[name] | options))
        runner.train()
        runner.save_checkpoint(str(folder), path.name, save_optimizer=False)
    return path


def count(vps: VPSInferencer, reader: KittiMots, name: str, left: str, right: str) -> np.ndarray:
    """[blocks, windows, 4, 1]. A window belongs to the block of its last frame."""
    space, totals = reader.label_space, []
    protocol, row = Protocol("", space, WINDOWS, True), space.indices[[CAR]]
    tally, (video,) = Tally(name, protocol), (v for v in reader.videos() if v.name == name)
    for result, frame in zip(vps(left, right), video.frames, strict=False):
        found = result.segments.map(protocol.conform_prediction)
        tally.add(frame.name, Overlap.of(frame.truth(), found))
        totals.append([tally.tubes[window][:, row] for window in WINDOWS])
    return np.diff(totals[::-BLOCK][::-1], axis=0, prepend=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_dir", type=Path)
    parser.add_argument("truth", type=Path, help="a folder of KITTI-MOTS text files")
    names = ("SEQUENCE", "LEFT", "RIGHT", "CALIB")
    parser.add_argument("--video", nargs=4, action="append", required=True, metavar=names)
    args = parser.parse_args()
    reuse_freed_memory()
    reader, config, baseline = KittiMots(args.truth), args.work_dir / "scored.py", None
    for name, (trained, options) in SCORED.items():
        checkpoint, videos = weights(trained, args.work_dir), []
        configured(TRAINED[trained] | options).dump(str(config))
        for sequence, left, right, calib in args.video:
            vps = VPSInferencer(config, checkpoint, calib=calib, fps=10)
            videos.append(count(vps, reader, sequence, left, right))
        counts = np.concatenate(videos)
        baseline = counts if baseline is None else baseline
        cells = [100 * qualities(each.sum(0))[0] for each in (*videos, counts)]
        cells = [f"{each[0, 0]:.1f}, {each.mean():.1f}" for each in cells]
        print("|", " | ".join([name, *cells, gain(counts, baseline)]), "|", flush=True)


if __name__ == "__main__":
    main()
