"""Which measurements are set side by side, and their table."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from mmgvps.benchmark import scenes
from mmgvps.benchmark.cases import Bench, Report
from mmgvps.benchmark.clock import WARM_UP
from mmgvps.benchmark.peers import PEERS
from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.errors import InputError
from mmgvps.io.video import Footage

Rows = Iterator[tuple[str, Report]]  # the first is ours, with which the others are compared


def _size(height: int, width: int, scale: float) -> scenes.Size:
    return max(round(height * scale / 32), 2) * 32, max(round(width * scale / 32), 2) * 32


def street(bench: Bench, scale: float, video: Path | None) -> Rows:
    count, size = (
        WARM_UP + 6 * bench.repeats,
        (375, 1242) if scale == 1 else _size(375, 1242, scale),
    )
    frames = SyntheticStreet("demo", 1, count, size=size).videos()[0].frames
    if video:
        images = [frame.image() for frame in islice(Footage(video), count) if frame.image]
        if len(images) <= WARM_UP:
            raise InputError(
                f"{video}: has {len(images)} frames; the benchmark needs {WARM_UP + 1}"
            )
    else:
        images = [frame.image() for frame in frames if frame.image]
    ours = bench.street([{"left": image} for image in images])
    yield "street at {1}x{0}".format(*images[0].shape), ours
    for name in PEERS:
        yield name, bench.peer(name, images, min(max(ours["objects"], 1), 100))
    pairs = [{"left": f.image(), "right": f.right()} for f in frames if f.image and f.right]
    yield f"street with a synthetic stereo pair of {size[1]}x{size[0]}", bench.street(pairs)


def paper(bench: Bench, scale: float, _video: Path | None) -> Rows:
    size = _size(1024, 2048, scale)
    clips = scenes.street_clips(size, 3)
    yield f"V5 R50 at {size[1]}x{size[0]}", bench.paper(clips, 30, plain=False)
    yield "V5 R50, literal, float32", bench.paper(clips, 30, plain=True)
    for name in PEERS:
        yield name, bench.peer(name, [clip["img"] for clip in clips], 30)
    frames = [{"left": clip["img"], "flow": clip.get("flow")} for clip in clips]
    yield "street", bench.street(scenes.cycle(frames, WARM_UP + 3 * bench.repeats))


def crowd(bench: Bench, scale: float, _video: Path | None) -> Rows:
    size = _size(1024, 2048, scale)
    clips = scenes.street_clips(size, 3)
    yield f"masks and tracking at {size[1]}x{size[0]}", bench.crowd(clips, 100, plain=False)
    yield "literal", bench.crowd(clips, 100, plain=True)
    yield "with fewer objects", bench.crowd(clips, 10, plain=False)


def training(bench: Bench, scale: float, _video: Path | None) -> Rows:
    size = _size(512, 1024, scale)
    clips = scenes.street_clips(size, 2)
    yield f"V5 R50 training on a pair of {size[1]}x{size[0]}", bench.training(clips, 50, 1)
    yield "on two pairs", bench.training(clips, 50, 2)


def format_row(name: str, report: dict[str, Any]) -> str:
    stages = ", ".join(f"{k} {v:.1f}" for k, v in report["ms"].items() if k != "step")
    units = {"million_parameters": "M parameters", "gmac": "GMAC", "peak_mb": "MB"}
    facts = [f"{report[key]:.1f} {unit}" for key, unit in units.items() if key in report]
    if "peak_gpu_mb" in report:
        facts.append(f"{report['peak_gpu_mb']:.0f} MB on the GPU")
    head = f"{name}: {report['ms']['step']:.1f} ms, {report['ratio']:.2f}x"
    lines = [head, ", ".join([f"{report['objects']} objects", *facts]), stages]
    return "\n    ".join(filter(None, lines))
