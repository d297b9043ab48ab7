"""Writers of the benchmarks' result formats."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from mmgvps.errors import InputError
from mmgvps.io.coco import write_segments
from mmgvps.io.coco_instances import describe_frame, instances_file
from mmgvps.io.fields import CITYSCAPES_VPS_STEM
from mmgvps.io.files import append_lines, blaming, read_json, some, write_json
from mmgvps.io.label_maps import write_step
from mmgvps.io.mots import MOTS_CLASSES, mot_lines, mots_lines, mots_number
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import Runs

Entry = dict[str, Any]


def submission_name(video: str, frame: str) -> str:
    """A frame's name in a flat submission. Cityscapes-VPS's own names hold the video already."""
    stem = CITYSCAPES_VPS_STEM.match(frame)
    return stem[0] if stem else f"{video}_{frame}"


@dataclass(frozen=True)
class FrameSegments:
    video: str
    frame: str
    position: int  # in the video, from 0
    segments: Runs
    scores: dict[int, float]  # by track
    file: str | None = None  # the name of the frame's image file, if it has one


class ResultWriter(ABC):
    """Writes each frame at once, and keeps in `entries` what the closing index needs."""

    def __init__(self, folder: Path, space: LabelSpace) -> None:
        self.folder, self.space = folder, space
        self.entries: list[Entry] = []

    @staticmethod
    @abstractmethod
    def outputs(video: str) -> list[str]:
        """The files and folders that `video` is written to, relative to the output folder."""

    @abstractmethod
    def write(self, result: FrameSegments) -> None: ...

    def finish(self, entries: Iterable[Entry]) -> None:  # noqa: B027  (most formats have no index)
        """Write the index from all processes' entries, each video's being in time order."""

    def __enter__(self) -> "ResultWriter":
        return self

    def __exit__(self, *_: object) -> None:
        if self.entries:
            self.finish(self.entries)


class StepWriter(ResultWriter):
    @staticmethod
    def outputs(video: str) -> list[str]:
        return [f"panoptic_maps/{video}"]

    def write(self, result: FrameSegments) -> None:
        path = self.folder / "panoptic_maps" / result.video / f"{result.frame}.png"
        write_step(path, result.segments)


class MotsWriter(ResultWriter):
    def __init__(self, folder: Path, space: LabelSpace) -> None:
        super().__init__(folder, space)
        things = space.categories[: space.num_things]
        self.classes = {c.id: MOTS_CLASSES[c.name] for c in things if c.name in MOTS_CLASSES}
        if not self.classes:
            raise InputError(f"MOTS holds cars and persons, but the model has {space}")

    @staticmethod
    def outputs(video: str) -> list[str]:
        return [f"mots/{video}.txt"]

    def write(self, result: FrameSegments) -> None:
        number = mots_number(result.frame, result.position)
        lines = mots_lines(number, result.segments, self.classes)
        append_lines(self.folder / self.outputs(result.video)[0], lines)


class MotWriter(ResultWriter):
    @staticmethod
    def outputs(video: str) -> list[str]:
        return [f"mot/{video}.txt"]

    def write(self, result: FrameSegments) -> None:
        lines = mot_lines(result.position, result.segments, result.scores)
        append_lines(self.folder / self.outputs(result.video)[0], lines)


class CocoWriter(ResultWriter):
    @staticmethod
    def outputs(video: str) -> list[str]:
        return [f"coco/{video}.json"]

    def write(self, result: FrameSegments) -> None:
        file = result.file or f"frame_{result.position:06}.png"  # as CVAT names a video's frames
        image = {"file_name": file, "video_id": result.video, "frame_id": result.position}
        self.entries.append(image | describe_frame(result.segments, result.scores))

    def finish(self, entries: Iterable[Entry]) -> None:
        for video, frames in groupby(entries, lambda entry: entry["video_id"]):
            write_json(
                self.folder / self.outputs(video)[0], instances_file(list(frames), self.space)
            )


class Submission(ResultWriter):
    @staticmethod
    def outputs(video: str) -> list[str]:
        return ["pan_pred", "pred.json"]

    def _write(self, video: str, folder: str, name: str, segments: Runs) -> None:
        info = write_segments(self.folder / "pan_pred" / folder / f"{name}.png", segments)
        entry = {"video_id": video, "image_id": name, "file_name": f"{name}.png"}
        self.entries.append({**entry, "segments_info": info})


class CityscapesVpsWriter(Submission):
    def write(self, result: FrameSegments) -> None:
        self._write(result.video, "", submission_name(result.video, result.frame), result.segments)

    def finish(self, entries: Iterable[Entry]) -> None:
        annotations = sorted(entries, key=lambda entry: entry["video_id"])
        write_json(self.folder / "pred.json", {"annotations": annotations})


class VipSegWriter(Submission):
    def write(self, result: FrameSegments) -> None:
        self._write(result.video, result.video, result.frame, result.segments)

    def finish(self, entries: Iterable[Entry]) -> None:
        videos = groupby(sorted(entries, key=lambda e: e["video_id"]), lambda e: e["video_id"])
        annotations = [{"video_id": name, "annotations": list(frames)} for name, frames in videos]
        write_json(self.folder / "pred.json", {"annotations": annotations})


WRITERS: dict[str, type[ResultWriter]] = {
    "step": StepWriter,
    "cityscapes-vps": CityscapesVpsWriter,
    "vipseg": VipSegWriter,
    "mots": MotsWriter,
    "mot": MotWriter,
    "coco": CocoWriter,
}


def own_outputs(video: str) -> list[str]:
    """Where `video` is written in any format but a submission."""
    own = [kind for kind in WRITERS.values() if not issubclass(kind, Submission)]
    return [path for kind in own for path in kind.outputs(video)]


def submission_outputs(folder: Path, videos: Collection[str], format: str) -> list[str]:
    """Those that a run on `videos` replaces. One index holds all videos, so it goes whole."""
    index, held = folder / "pred.json", set()
    if index.is_file():
        with blaming(index, KeyError, TypeError):
            held = {entry.get("video_id") for entry in read_json(index)["annotations"]}
    if held & set(videos) or issubclass(WRITERS[format], Submission):
        if others := held - set(videos):
            raise InputError(f"{index}: also holds {some(sorted(map(str, others)))}; change --out")
        return Submission.outputs("")
    return []
