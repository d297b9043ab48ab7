"""The whole time of each command, on a small data set and on one ten times as large."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import median_seconds

from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.io.files import write_json
from mmgvps.io.images import write_png
from mmgvps.io.label_maps import write_step

FRAMES, SIZE = 12, (375, 1242)
PER_FRAME = [
    "prepare kitti-step data --splits val --classes cityscapes",
    "predict {videos} --out results",
    "eval data results --dataset kitti-step --classes cityscapes",
    "test gvps_street.py street --data-root data",
]
ONCE = ["--help", "demo", "export street --out street.onnx"]


def write_videos(root: Path, count: int) -> None:
    for frame in SyntheticStreet("test", 1, FRAMES, size=SIZE).videos()[0].frames:
        write_png(root / f"images/val/0/{frame.name}.png", frame.image())
        write_png(root / f"images_right/val/0/{frame.name}.png", frame.right())
        write_step(root / f"panoptic_maps/val/0/{frame.name}.png", frame.truth())
    for video in range(count):
        write_json(root / f"calib/{video}.json", vars(frame.camera()))
        for first in root.glob("*/val/0") if video else ():
            shutil.copytree(first, first.with_name(str(video)))


def seconds(command: str, folder: str) -> float:
    words = [Path(sys.executable).with_name("mmgvps"), *command.split()]
    options = {"cwd": folder, "check": True, "capture_output": True}
    return median_seconds(lambda: subprocess.run(words, **options), 1)


def main() -> None:
    for count in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            write_videos(Path(folder, "data"), count)
            videos = " ".join(f"data/images/val/{video}" for video in range(count))
            for command in PER_FRAME:
                taken = seconds(command.format(videos=videos), folder)
                print(f"{command.split()[0]}, {count * FRAMES} frames: {taken:.1f} s", flush=True)
            for command in ONCE if count == 1 else ():
                print(f"{command.split()[0]}: {seconds(command, folder):.1f} s", flush=True)


if __name__ == "__main__":
    main()
