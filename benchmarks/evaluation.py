"""Time and memory of scoring 1024x2048 frames, against decoding their PNGs on one thread."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from timing import median_seconds

from mmgvps.allocator import reuse_freed_memory
from mmgvps.datasets.readers.cityscapes_vps import CityscapesVps
from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.evaluation.predictions import find_predictions
from mmgvps.io.coco import write_segments
from mmgvps.io.files import files_by_stem, write_json
from mmgvps.io.label_maps import read_step
from mmgvps.structures.panoptic import Runs

CLIP = 6


def label_maps(folder: Path | None) -> list[np.ndarray]:
    if folder:
        runs = [read_step(path) for path in list(files_by_stem(folder, [".png"]).values())[:CLIP]]
    else:
        runs = [frame.truth() for frame in SyntheticStreet(size=(512, 1024)).videos()[0].frames]
    maps = (each.dense().view(np.int32) for each in runs)
    return [
        cv2.resize(m, (2048, 1024), interpolation=cv2.INTER_NEAREST).view(np.uint32) for m in maps
    ]


def write_case(root: Path, maps: list[np.ndarray], frames: int) -> list[Path]:
    """One clip and a shifted copy as its prediction, linked until there are `frames` frames."""
    stems = [f"{i // CLIP + 1:04}_{i + 1:04}_ulm_000000_{i:06}" for i in range(frames)]
    files = []
    for folder, index, shift in (
        ("truth/val/panoptic_video", "truth/panoptic_gt_val_city_vps.json", 0),
        ("prediction/pan_pred", "prediction/pred.json", 5),
    ):
        paths = [root / folder / f"{stem}.png" for stem in stems]
        infos = []
        for path, segments in zip(paths, maps, strict=False):
            infos.append(write_segments(path, Runs.of(np.roll(segments, shift, (0, 1)))))
            Image.open(path).copy().save(path)  # as the benchmark's own scripts encode it
        for i in range(CLIP, frames):
            os.link(paths[i % CLIP], paths[i])
        entries = [{"image_id": s, "segments_info": infos[i % CLIP]} for i, s in enumerate(stems)]
        write_json(root / index, {"images": [{"id": s} for s in stems], "annotations": entries})
        files += paths
    return files


def run_eval(root: Path) -> float:
    """Run the whole command, and return its peak memory in MB."""
    script = (
        "from mmgvps.cli.main import main; assert not main();"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    command = ["eval", root / "truth", root / "prediction", "--dataset", "cityscapes-vps"]
    return int(subprocess.check_output([sys.executable, "-c", script, *command]).split()[-1]) / 1024


def metric_seconds(root: Path) -> float:
    """What VPQMetric takes for a frame, with both maps still to be turned into runs."""
    from mmgvps.datasets.video_dataset import VideoDataset
    from mmgvps.evaluation.metrics import VPQMetric

    reader = CityscapesVps(root / "truth")
    videos = reader.videos()
    found = find_predictions(root / "prediction", videos, "val", False).sources
    pairs = [
        (f.truth().map(reader.label_space.conform).dense(), found[videos[0].name, f.name]().dense())
        for f in videos[0].frames
    ]
    metric = VPQMetric()
    metric.dataset_meta = VideoDataset({"type": "CityscapesVps", "root": reader.root}, []).metainfo

    def score_clip() -> None:
        for truth, guess in pairs:
            sample = {"truth": Runs.of(truth), "prediction": Runs.of(guess)}
            metric.process(None, [sample | {"video": "0001", "frame_name": ""}])

    return median_seconds(score_clip, 21) / CLIP


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labels", type=Path, help="a video's STEP maps (default: synthetic)")
    parser.add_argument("--memory-frames", type=int, nargs="*", default=[300, 3000])
    args = parser.parse_args()
    reuse_freed_memory()  # the baselines get the same allocator as the command
    maps = label_maps(args.labels)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "timed")
        files = write_case(root, maps, 120)
        ours = median_seconds(lambda: run_eval(root))
        print(f"mmgvps eval, 120 frames: {ours:.2f} s")
        decoders = {"Pillow": lambda path: np.array(Image.open(path)), "OpenCV": cv2.imread}
        for name, decode in decoders.items():
            floor = median_seconds(lambda read=decode: [read(path).shape for path in files])
            print(f"decoding with {name}: {floor:.2f} s; eval takes {ours / floor:.2f}x that")
        print(f"VPQMetric: {1000 * metric_seconds(root):.1f} ms a frame")
        for frames in args.memory_frames:
            write_case(Path(scratch, str(frames)), maps, frames)
            start, peak = time.perf_counter(), run_eval(Path(scratch, str(frames)))
            print(f"{frames} frames: {peak:.0f} MB, {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
