"""From counts to scores, and from scores to a table."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from mmgvps.evaluation.faults import FAULTS, split_loss
from mmgvps.evaluation.tally import Protocol, VideoCounts, worst_of
from mmgvps.evaluation.tracking import SCORES, tracking_scores
from mmgvps.evaluation.vpq import qualities

REPORT_FORMAT = 1
_NAMES = {"all": "", "things": "_th", "stuff": "_st"}
Report = dict[str, Any]


def _percent(values: Iterable[float]) -> float | None:
    """The mean of the values that exist, times 100."""
    existing = [value for value in values if not math.isnan(value)]
    return 100 * math.fsum(existing) / len(existing) if existing else None


def _mean(values: Iterable[float | None]) -> float | None:
    return _percent(value / 100 for value in values if value is not None)


def _groups(protocol: Protocol) -> dict[str, slice]:
    things, scored = protocol.label_space.num_things, protocol.scored
    return {"": slice(scored), "_th": slice(things), "_st": slice(things, scored)}


def _where_it_fails(videos: list[VideoCounts], protocol: Protocol) -> Report:
    groups, windows = _groups(protocol), protocol.windows
    splits = [
        split_loss(*np.sum([(video.tubes[n], video.linked[n]) for video in videos], 0))
        for n in windows
    ]
    per_video = {}
    for video in videos:
        vpq = [qualities(video.tubes[n])[0] for n in windows]
        row = {f"VPQ{s}": _mean(_percent(each[g]) for each in vpq) for s, g in groups.items()}
        per_video[video.video] = {**row, "frames": video.frames, "id_switches": len(video.switches)}
    return {
        "lost": {
            f"VPQ{suffix}": {
                name: _mean(_percent(split[i, group]) for split in splits)
                for i, name in enumerate(FAULTS)
            }
            for suffix, group in groups.items()
        },
        "per_video": per_video,
        "worst_frames": worst_of(row for video in videos for row in video.worst),
    }


def make_report(videos: Iterable[VideoCounts], protocol: Protocol) -> Report:
    """Scores in percent, None where nothing was counted. The order of `videos` has no effect."""
    videos = sorted(videos, key=lambda video: video.video)
    space, scored, groups = protocol.label_space, protocol.scored, _groups(protocol)
    tubes = {n: np.sum([video.tubes[n] for video in videos], 0) for n in videos[0].tubes}
    vpq = {n: qualities(tubes[n])[0] for n in protocol.windows}
    still = dict(zip(("PQ", "SQ", "RQ"), qualities(tubes[1]), strict=True))
    shared, union = np.sum([video.classes for video in videos], 0)
    iou = shared / np.where(union > 0, union, np.nan)

    per_window = {
        str(n): {f"VPQ{suffix}": _percent(vpq[n][group]) for suffix, group in groups.items()}
        for n in protocol.windows
    }
    scores = {f"VPQ{s}": _mean(row[f"VPQ{s}"] for row in per_window.values()) for s in groups}
    for name, values in still.items():
        scores |= {name + suffix: _percent(values[group]) for suffix, group in groups.items()}
    # STQ's mean counts predicted void as one more class; mIoU does not.
    segmentation = _percent(iou[:scored] if protocol.things_only else iou)
    tracking = _percent(np.concatenate([video.association for video in videos]))
    scores |= {
        "STQ": None
        if segmentation is None or tracking is None
        else (segmentation * tracking) ** 0.5,
        "AQ": tracking,
        "IoU": segmentation,
        "mIoU": _percent(iou[:scored]),
    }
    of_things = tracking_scores(np.sum([video.tracking for video in videos], 0))
    scores |= {name: _percent(values) for name, values in of_things.items()}
    per_class = {
        category.name: {
            "id": category.id,
            "is_thing": category.is_thing,
            "VPQ": _percent(vpq[n][i] for n in protocol.windows),
            "per_window": {str(n): _percent([vpq[n][i]]) for n in protocol.windows},
            **{name: _percent([values[i]]) for name, values in {**still, "IoU": iou}.items()},
            **dict(zip(("TP", "FP", "FN"), tubes[1][:3, i].astype(int).tolist(), strict=True)),
            **{name: _percent(values[i : i + 1]) for name, values in of_things.items()},
        }
        for i, category in enumerate(space.categories[:scored])
    }
    return {
        "format": REPORT_FORMAT,
        "protocol": protocol.name,
        "windows": list(protocol.windows),
        "videos": len(videos),
        "frames": sum(video.frames for video in videos),
        **scores,
        "per_window": per_window,
        "per_class": per_class,
        "id_switches": [switch for video in videos for switch in video.switches],
        **_where_it_fails(videos, protocol),
    }


def format_report(report: Report) -> str:
    """A table per class and group. A dash stands for no value."""
    windows = [str(n) for n in report["windows"]]
    width = max(len(name) for name in ["tracking", *report["per_class"]]) + 1

    def cell(value: str | float | None) -> str:
        return (
            f"{value:7.1f}" if isinstance(value, float) else f"{'-' if value is None else value:>7}"
        )

    def line(name: str, values: Iterable[str | float | None]) -> str:
        return name.ljust(width) + "".join(map(cell, values))

    singles = ["PQ", "SQ", "RQ", "IoU", "TP", "FP", "FN"]
    lines = [
        f"{report['protocol']} protocol: {report['frames']} frames of {report['videos']} videos, "
        f"windows of {', '.join(windows)} labelled frames",
        line("class", ["VPQ", *(f"VPQ{n}" for n in windows), *singles]),
    ]
    for name, row in report["per_class"].items():
        lines.append(line(name, [row["VPQ"], *row["per_window"].values(), *map(row.get, singles)]))
    lines.append("")
    for name, suffix in _NAMES.items():
        vpq = [row[f"VPQ{suffix}"] for row in (report, *report["per_window"].values())]
        lines.append(line(name, [*vpq, *(report[key + suffix] for key in singles[:3])]))
    totals = [f"{key} {cell(report[key]).strip()}" for key in ("STQ", "AQ", "IoU", "mIoU")]
    lines.append("   ".join([*totals, f"id switches {len(report['id_switches'])}"]))
    if report["HOTA"] is not None and report["frames"] > report["videos"]:
        lines += ["", line("tracking", SCORES)]
        rows = {name: row for name, row in report["per_class"].items() if row["HOTA"] is not None}
        lines += [
            line(f" {n}", map(row.get, SCORES)) for n, row in (rows | {"mean": report}).items()
        ]
    lines += ["", line("lost", ["missed", "false", "cut", "linked"])]
    lines += [line(f" {name}", report["lost"][f"VPQ{s}"].values()) for name, s in _NAMES.items()]
    videos = sorted((row["VPQ"] or 0, name) for name, row in report["per_video"].items())
    if len(videos) > 1:
        lines.append("worst videos: " + ", ".join(f"{n} ({vpq:.1f})" for vpq, n in videos[:5]))
    for row in report["worst_frames"][:3]:
        lines.append("worst frame: {video}/{frame}, {missed} missed, {false} false".format(**row))
    if report.get("unlabelled_predictions"):
        lines.append(
            f"{report['unlabelled_predictions']} predictions have no label and were left out"
        )
    return "\n".join(lines)
