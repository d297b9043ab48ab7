"""The record that `predict` keeps of each video, for reading it back and for resuming it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmgvps.errors import InputError
from mmgvps.io.files import blaming, read_json, write_json
from mmgvps.structures.label_space import LabelSpace

FORMAT = 1


def record_name(video: str, kind: str = "json") -> str:
    """Of the record, or of another `kind` of file that only a resumed run needs."""
    return f".runs/{video}.{kind}"


@dataclass
class Record:
    space: LabelSpace
    settings: Mapping[str, Any]  # those on which the results depend
    finished: bool = False

    @classmethod
    def read(cls, folder: Path, video: str) -> "Record | None":
        if not (path := folder / record_name(video)).is_file():
            return None
        with blaming(path, KeyError, TypeError):
            values = read_json(path)
            if values["format"] > FORMAT:
                raise InputError(f"has format {values['format']}, which needs a newer mmgvps")
            space = LabelSpace.from_records(values["classes"])
            return cls(space, values["settings"], values["finished"])

    def write(self, folder: Path, video: str) -> None:
        values = {"format": FORMAT, "classes": self.space.to_records(), "finished": self.finished}
        write_json(folder / record_name(video), values | {"settings": self.settings})
