"""Scoring a submission, against decoding its PNGs on one thread."""

import os
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image

from mmgvps.benchmark.clock import Clock, Rows
from mmgvps.benchmark.commands import run_command
from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.evaluation.overlap import Overlap
from mmgvps.evaluation.tally import Protocol, Tally
from mmgvps.io.coco import write_segments
from mmgvps.io.files import write_json
from mmgvps.structures.panoptic import Runs

CLIP, SHIFT = 6, 5  # frames, and the pixels by which the prediction is off
EVAL = "eval truth prediction --dataset cityscapes-vps"


def _write_case(root: Path, maps: list[np.ndarray], frames: int) -> list[Path]:
    """One clip and a shifted copy as its prediction, linked until there are `frames` frames."""
    stems = [f"{i // CLIP + 1:04}_{i + 1:04}_ulm_000000_{i:06}" for i in range(frames)]
    files = []
    for folder, index, shift in (
        ("truth/val/panoptic_video", "truth/panoptic_gt_val_city_vps.json", 0),
        ("prediction/pan_pred", "prediction/pred.json", SHIFT),
    ):
        paths, infos = [root / folder / f"{stem}.png" for stem in stems], []
        for path, segments in zip(paths, maps, strict=False):
            infos.append(write_segments(path, Runs.of(np.roll(segments, shift, (0, 1)))))
            Image.open(path).copy().save(path)  # as the benchmark's own scripts encode it
        for i in range(CLIP, frames):
            os.link(paths[i % CLIP], paths[i])
        entries = [{"image_id": s, "segments_info": infos[i % CLIP]} for i, s in enumerate(stems)]
        write_json(root / index, {"images": [{"id": s} for s in stems], "annotations": entries})
        files += paths
    return files


def scoring(folder: Path, size: tuple[int, int]) -> Rows:
    street, clock = SyntheticStreet(clips=1, frames=CLIP, size=size), Clock(torch.device("cpu"))
    maps = [frame.truth().dense() for frame in street.videos()[0].frames if frame.truth]
    files = _write_case(folder / "120", maps, 120)
    clock.timed("step", lambda: sum(cv2.imread(str(path)) is None for path in files))()
    yield f"decoding the PNGs of 120 frames of {size[1]}x{size[0]}", {"ms": clock.report(0)["ms"]}
    yield "eval on them", run_command(EVAL, folder / "120")
    _write_case(folder / "1200", maps, 1200)
    yield "eval on 1,200 frames", run_command(EVAL, folder / "1200")

    clock, tally = (
        Clock(torch.device("cpu")),
        Tally("", Protocol("", street.label_space, street.windows)),
    )
    for truth in 10 * maps:
        pair = (truth, np.roll(truth, SHIFT, (0, 1)))
        clock.timed("step", lambda *dense: tally.add("", Overlap.of(*map(Runs.of, dense))))(*pair)
    yield "the metrics of a frame, from two dense maps", {"ms": clock.report()["ms"]}
