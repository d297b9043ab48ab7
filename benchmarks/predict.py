"""The time of `VPSInferencer.step` and of the whole `mmgvps predict` command on a video."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import median_seconds

from mmgvps import VPSInferencer
from mmgvps.io.video import Footage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    args = parser.parse_args()
    vps, times = VPSInferencer(), []
    for _, source in Footage(args.video):
        image, start = source(), time.perf_counter()
        vps.step(image)
        times.append(time.perf_counter() - start)
    print(f"step at {image.shape[1]}x{image.shape[0]}: {1000 * statistics.median(times):.0f} ms")
    with tempfile.TemporaryDirectory() as out:
        command = [Path(sys.executable).with_name("mmgvps"), "predict", args.video, "--out", out]
        seconds = median_seconds(
            lambda: subprocess.run(command, check=True, capture_output=True), 1
        )
    print(f"predict, {len(times)} frames: {seconds:.1f} s; its steps take {sum(times):.1f} s")


if __name__ == "__main__":
    main()
