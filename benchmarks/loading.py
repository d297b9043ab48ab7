"""The time to load and augment a prepared 1024x2048 pair, against decoding its files."""

import argparse
import tempfile
from pathlib import Path

import cv2
from mmengine.registry import init_default_scope
from timing import median_seconds

from mmgvps.cli.main import main as mmgvps
from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.datasets.video_dataset import VideoDataset
from mmgvps.engine.configs import load_config
from mmgvps.io.files import write_json
from mmgvps.io.images import write_png
from mmgvps.io.label_maps import write_step

FRAMES = 4


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    init_default_scope("mmgvps")
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for frame in SyntheticStreet("train", 1, FRAMES, size=(1024, 2048)).videos()[0].frames:
            write_png(root / f"images/train/a/{frame.name}.png", frame.image())
            write_png(root / f"images_right/train/a/{frame.name}.png", frame.right())
            write_step(root / f"panoptic_maps/train/a/{frame.name}.png", frame.truth())
        write_json(root / "calib/a.json", vars(frame.camera()))
        seconds = median_seconds(
            lambda: mmgvps(["prepare", "kitti-step", scratch, "--splits", "train"]), 1
        )
        size = sum(path.stat().st_size for path in root.glob("mmgvps_cache/*/*/a/*1.png"))
        print(f"prepare: {seconds / FRAMES:.2f} s and {size / 1e6:.1f} MB a frame")

        cv2.setNumThreads(1)  # as in a data loader's worker
        pipeline = load_config("gvps_r50_cityscapes-vps.py").train_pipeline
        dataset = VideoDataset({"type": "KittiStep", "root": root, "split": "train"}, pipeline)
        item = dataset.items[1]
        files = [
            s.path
            for s in dataset.pipeline.transforms[0]
            .sources(item["previous"], item["frame"])
            .values()
        ]
        floor = median_seconds(lambda: [cv2.imread(f, cv2.IMREAD_UNCHANGED) for f in files], 21)
        ours = median_seconds(lambda: dataset[1], 21)
        print(f"decoding {len(files)} files: {1000 * floor:.0f} ms")
        print(f"loading and augmenting: {1000 * ours:.0f} ms, {ours / floor:.2f}x that")


if __name__ == "__main__":
    main()
