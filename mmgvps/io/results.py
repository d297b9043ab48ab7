"""Writers of the benchmarks' result formats."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

from mmgvps.errors import InputError
from mmgvps.io.coco import write_segments
from mmgvps.io.fields import CITYSCAPES_VPS_STEM
from mmgvps.io.files import blaming, read_json, some, write_json
from mmgvps.io.label_maps import write_step
from mmgvps.io.mots import MOTS_CLASSES, mots_lines, mots_number
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import Runs

Entry = dict[str, Any]


def submission_name(video: str, frame: str) -> str:
    """A frame's name in a flat submission. Cityscapes-VPS's own names hold the video already."""
    stem = CITYSCAPES_VPS_STEM.match(frame)
    return stem[0] if stem else f"{video}_{frame}"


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
    def write(self, video: str, frame: str, position: int, segments: Runs) -> None: ...

    def finish(self, entries: Iterable[Entry]) -> None:  # noqa: B027  (most formats have no index)
        """Write the index from all processes' entries, each video's being in time order."""


class StepWriter(ResultWriter):
    @staticmethod
    def outputs(video: str) -> list[str]:
        return [f"panoptic_maps/{video}"]

    def write(self, video: str, frame: str, position: int, segments: Runs) -> None:
        write_step(self.folder / "panoptic_maps" / video / f"{frame}.png", segments)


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

    def write(self, video: str, frame: str, position: int, segments: Runs) -> None:
        path = self.folder / "mots" / f"{video}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        number = mots_number(frame, position)
        with blaming(path), path.open("a") as file:
            file.write("".join(mots_lines(number, segments, self.classes)))


class _Submission(ResultWriter):
    @staticmethod
    def outputs(video: str) -> list[str]:
        return ["pan_pred", "pred.json"]

    def _write(self, video: str, folder: str, name: str, segments: Runs) -> None:
        info = write_segments(self.folder / "pan_pred" / folder / f"{name}.png", segments)
        entry = {"video_id": video, "image_id": name, "file_name": f"{name}.png"}
        self.entries.append({**entry, "segments_info": info})


class CityscapesVpsWriter(_Submission):
    def write(self, video: str, frame: str, position: int, segments: Runs) -> None:
        self._write(video, "", submission_name(video, frame), segments)

    def finish(self, entries: Iterable[Entry]) -> None:
        annotations = sorted(entries, key=lambda entry: entry["video_id"])
        write_json(self.folder / "pred.json", {"annotations": annotations})


class VipSegWriter(_Submission):
    def write(self, video: str, frame: str, position: int, segments: Runs) -> None:
        self._write(video, video, frame, segments)

    def finish(self, entries: Iterable[Entry]) -> None:
        videos = groupby(sorted(entries, key=lambda e: e["video_id"]), lambda e: e["video_id"])
        annotations = [{"video_id": name, "annotations": list(frames)} for name, frames in videos]
        write_json(self.folder / "pred.json", {"annotations": annotations})


WRITERS: dict[str, type[ResultWriter]] = {
    "step": StepWriter,
    "cityscapes-vps": CityscapesVpsWriter,
    "vipseg": VipSegWriter,
    "mots": MotsWriter,
}


def replaced_outputs(folder: Path, videos: Collection[str], formats: Iterable[str]) -> list[str]:
    """What a run on `videos` in `formats` takes the place of, whatever formats an earlier one had.

    A submission holds several videos in one index, so it goes whole or not at all.
    """
    own = [kind for kind in WRITERS.values() if not issubclass(kind, _Submission)]
    outputs = [path for kind in own for video in videos for path in kind.outputs(video)]
    index, held = folder / "pred.json", set()
    if index.is_file():
        with blaming(index, KeyError, TypeError):
            held = {entry.get("video_id") for entry in read_json(index)["annotations"]}
    if held & set(videos) or any(issubclass(WRITERS[name], _Submission) for name in formats):
        if others := held - set(videos):
            raise InputError(f"{index}: also holds {some(sorted(map(str, others)))}; change --out")
        outputs += _Submission.outputs("")
    return outputs
