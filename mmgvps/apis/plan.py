"""What a run is to write, and where. This is checked before any slow import."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmgvps.errors import InputError
from mmgvps.io.output_folder import OutputFolder
from mmgvps.io.results import WRITERS, Submission, own_outputs, submission_outputs
from mmgvps.io.runs import Record, record_name

DEFAULT = ("maps", "tracks", "overlay")
IN_METRES = ("depth", "points", "rerun")
_SUFFIXES = ("jsonl", "tracks.csv", "html", "mp4", "overlay.jpg", "rrd")


def _digest(value: Any) -> str:
    """A file counts by its name and size, so that a run can be moved."""
    if isinstance(value, list | tuple):
        value = [*map(_digest, value)]
    elif isinstance(value, Path):
        value = (value.name, value.is_file() and value.stat().st_size)
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


@dataclass
class Plan:
    """The options of `mmgvps predict` that concern its outputs, and the files to leave intact."""

    folder: Path
    save: Sequence[str] = DEFAULT
    format: str = "step"
    overwrite: bool = False
    resume: bool = False
    inputs: Sequence[Path] = ()
    offline: bool = False

    def __post_init__(self) -> None:
        self.out = OutputFolder(self.folder)
        if not self.save or {*self.save} - {*DEFAULT, *IN_METRES} or self.format not in WRITERS:
            raise InputError(
                f"save takes {', '.join(DEFAULT + IN_METRES)}, and format {', '.join(WRITERS)}"
            )
        if self.resume and (self.overwrite or self.offline or "rerun" in self.save):
            raise InputError(
                "--resume goes with none of --overwrite, --offline and a Rerun recording"
            )
        if self.resume and self.format != "step" and not {"maps", "tracks"} <= {*self.save}:
            raise InputError("--resume with --format needs the maps and the tracks saved")

    @property
    def is_submission(self) -> bool:
        """Whether the format has one index for all videos."""
        return issubclass(WRITERS[self.format], Submission)

    def outputs(self, video: str) -> list[str]:
        """All that a run on `video` takes the place of, whatever an earlier one saved."""
        return [
            *own_outputs(video),
            *(f"{video}.{suffix}" for suffix in _SUFFIXES),
            *(f"{folder}/{video}" for folder in ("depth", "points")),
            *(record_name(video, kind) for kind in ("json", "state", "mp4")),
        ]

    def shared_outputs(self, videos: Sequence[str]) -> list[str]:
        return submission_outputs(self.folder, videos, self.format)

    def digests(self, settings: Mapping[str, Any]) -> dict[str, str]:
        """Of all on which results depend, which a resumed run must have the same."""
        own = {"save": sorted({*self.save}), "format": self.format, "offline": self.offline}
        return {key: _digest(value) for key, value in {**settings, **own}.items()}

    def resumes(self, video: str) -> bool:
        return self.resume and any(Record.read(home, video) for home in self.out.homes)

    def check(self, videos: Sequence[str]) -> None:
        shared = self.shared_outputs(videos)
        self.out.check([*shared, *(x for v in videos for x in self.outputs(v))], True, self.inputs)
        self.out.check(shared, self.overwrite or self.resume)
        for video in videos:
            self.out.check(self.outputs(video), self.overwrite or self.resumes(video))
