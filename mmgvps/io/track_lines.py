"""`NAME.jsonl`, and the table of tracks that follows from it."""

import csv
import io
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from mmgvps.errors import InputError
from mmgvps.io.files import append_lines, blaming, write_bytes
from mmgvps.structures.camera import CameraPose
from mmgvps.structures.result import FrameResult, Track

FORMAT = 1
AXES = "left camera: x right, y down, z forward, in m; velocity relative to it, in m/s"
COLUMNS = "id class class_name first_frame last_frame first_time last_time frames mean_score"
Line = dict[str, Any]


def append_line(path: Path, result: FrameResult) -> None:
    line: Line = {"format": FORMAT, "frame": result.name, "index": result.index}
    if result.time is not None:
        line["time"] = round(result.time, 4)
    if result.in_metres:
        line["axes"] = AXES
    if result.camera:
        line["camera"] = {k: v for k, v in asdict(result.camera).items() if v is not None}
    line["tracks"] = [track.to_json() for track in result.tracks]
    append_lines(path, [json.dumps(line), "\n"])


def read_lines(path: Path) -> Iterator[Line]:
    """A last line that a kill has cut short is left out."""
    with blaming(path, KeyError, TypeError), path.open(encoding="utf-8-sig") as file:
        for text in file:
            if text.strip() and (text.endswith("\n") or text.endswith("]}")):
                line = json.loads(text)
                if line["format"] > FORMAT:
                    raise InputError(f"has format {line['format']}, which needs a newer mmgvps")
                yield line


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def tracks_in(line: Line) -> list[Track]:
    records = (track | {"class_id": track["class"]} for track in line["tracks"])
    return [Track(*(_frozen(record.get(f.name)) for f in fields(Track))) for record in records]


def pose_in(line: Line) -> CameraPose | None:
    pose = line.get("camera")
    return pose and CameraPose(*(_frozen(pose.get(f.name)) for f in fields(CameraPose)))


@dataclass
class Life:
    """One track over a whole video. A moment is its line's number, frame index and time."""

    first: tuple[int, int, float | None]
    last: tuple[int, int, float | None]
    frames: int = 0
    scores: float = 0.0
    classes: Counter[tuple[int, str]] = field(default_factory=Counter)

    @property
    def kind(self) -> tuple[int, str]:
        """The id and name of the class that it had most often."""
        return self.classes.most_common(1)[0][0]


def lives_in(lines: Iterable[Line]) -> dict[int, Life]:
    lives: dict[int, Life] = {}
    for number, line in enumerate(lines):
        now = (number, line["index"], line.get("time"))
        for track in line["tracks"]:
            life = lives.get(track["id"]) or lives.setdefault(track["id"], Life(now, now))
            life.last, life.frames, life.scores = now, life.frames + 1, life.scores + track["score"]
            life.classes[track["class"], track["class_name"]] += 1
    return dict(sorted(lives.items()))


def write_table(path: Path, lives: dict[int, Life]) -> None:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(COLUMNS.split())
    for id_, life in lives.items():
        class_id, name = life.kind
        name = f"'{name}" if name.startswith(tuple("=+-@\t\r")) else name  # or it is a formula
        frames, times = zip(life.first[1:], life.last[1:], strict=True)
        score = round(life.scores / life.frames, 4)
        table.writerow([id_, class_id, name, *frames, *times, life.frames, score])
    content = text.getvalue()  # Excel needs the mark for anything but ASCII
    write_bytes(path, content.encode("ascii" if content.isascii() else "utf-8-sig"))
