"""Which measurements are set side by side, and their table."""

from itertools import islice
from typing import Any

import cv2
import numpy as np

from mmgvps.benchmark import commands as whole
from mmgvps.benchmark import scenes
from mmgvps.benchmark.cases import Bench
from mmgvps.benchmark.clock import WARM_UP, Rows
from mmgvps.benchmark.long_run import long_run
from mmgvps.benchmark.peers import PEERS
from mmgvps.benchmark.scoring import scoring as score_files
from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.errors import InputError
from mmgvps.io.video import Footage

SIZES = ((360, 640), (1080, 1920), (2160, 3840))


def _images(bench: Bench, count: int) -> list[np.ndarray]:
    synthetic = SyntheticStreet("demo", 1, count, size=bench.size(375, 1242)).videos()[0].frames
    frames = islice(Footage(bench.video), count) if bench.video else synthetic
    images = [frame.image() for frame in frames if frame.image]
    if len(images) <= WARM_UP:
        raise InputError(f"{bench.video}: has {len(images)} frames; it needs {WARM_UP + 1}")
    return images


def street(bench: Bench) -> Rows:
    count, size = WARM_UP + 6 * bench.repeats, bench.size(375, 1242)
    frames, images = (
        SyntheticStreet("demo", 1, count, size=size).videos()[0].frames,
        _images(bench, count),
    )
    ours = bench.street([{"left": image} for image in images])
    yield "street at {1}x{0}".format(*images[0].shape), ours
    for name in PEERS:
        yield name, bench.peer(name, images, min(max(ours["objects"], 1), 100))
    pairs = [{"left": f.image(), "right": f.right()} for f in frames if f.image and f.right]
    yield f"street with a synthetic stereo pair of {size[1]}x{size[0]}", bench.street(pairs)


def paper(bench: Bench) -> Rows:
    size = bench.size(1024, 2048)
    clips = scenes.street_clips(size, 3)
    yield f"V5 R50 at {size[1]}x{size[0]}", bench.paper(clips, 30, plain=False)
    yield "V5 R50, literal, float32", bench.paper(clips, 30, plain=True)
    for name in PEERS:
        yield name, bench.peer(name, [clip["img"] for clip in clips], 30)
    frames = [{"left": clip["img"], "flow": clip.get("flow")} for clip in clips]
    yield "street", bench.street(scenes.cycle(frames, WARM_UP + 3 * bench.repeats))


def crowd(bench: Bench) -> Rows:
    size = bench.size(1024, 2048)
    clips = scenes.street_clips(size, 3)
    yield f"masks and tracking at {size[1]}x{size[0]}", bench.crowd(clips, 100, plain=False)
    yield "literal", bench.crowd(clips, 100, plain=True)
    yield "with fewer objects", bench.crowd(clips, 10, plain=False)


def training(bench: Bench) -> Rows:
    size = bench.size(512, 1024)
    clips = scenes.street_clips(size, 2)
    yield f"V5 R50 training on a pair of {size[1]}x{size[0]}", bench.training(clips, 50, 1)
    yield "on two pairs", bench.training(clips, 50, 2)


def commands(bench: Bench) -> Rows:
    return whole.commands(bench.folder, bench.size(375, 1242))


def loading(bench: Bench) -> Rows:
    return whole.loading(bench.folder, bench.size(1024, 2048))


def scoring(bench: Bench) -> Rows:
    return score_files(bench.folder, bench.size(1024, 2048))


def long(bench: Bench) -> Rows:
    images = _images(bench, 21)
    yield "street's step", bench.street([{"left": image} for image in images])
    yield from long_run(bench.folder, images, bench.frames)


def large(bench: Bench) -> Rows:
    frames = [{"left": image} for image in _images(bench, WARM_UP + 3 * bench.repeats)]
    for name in ("street", "street-large"):
        yield name, bench.street(frames, name)


def width(bench: Bench) -> Rows:
    originals = _images(bench, 21)
    for size in SIZES:
        sides = bench.size(*size)[::-1]
        images, name = [cv2.resize(image, sides) for image in originals], "{}x{}".format(*sides)
        for objects in (5, 100):
            frames = [{"left": image} for image in images]
            yield f"step at {name}, {objects} objects", bench.street(frames, objects=objects)
        (folder := bench.folder / str(size[0])).mkdir()
        yield f"predict at {name}, a frame", next(long_run(folder, images, bench.frames))[1]
        for command, report in whole.on_one_video(folder, bench.size(*size)):
            yield f"{command} at {name}", report


def format_row(name: str, report: dict[str, Any]) -> str:
    stages = ", ".join(f"{k} {v:.1f}" for k, v in report["ms"].items() if k != "step")
    units = {"million_parameters": "M parameters", "gmac": "GMAC", "peak_mb": "MB"}
    units |= {"peak_gpu_mb": "MB on the GPU", "objects": "objects"}
    facts = [f"{round(report[key], 1)} {unit}" for key, unit in units.items() if key in report]
    facts += ["in int8"] if report.get("int8") else []
    head = f"{name}: {report['ms']['step']:.1f} ms, {report['ratio']:.2f}x"
    lines = [head, ", ".join(facts), stages]
    return "\n    ".join(filter(None, lines))
