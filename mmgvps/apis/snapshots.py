"""A video's state between two frames, stored so that a killed run can go on exactly."""

import io
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from mmgvps import __version__
from mmgvps.checkpoints.files import unpickle
from mmgvps.datasets.intake import Intake
from mmgvps.errors import InputError
from mmgvps.io.files import blaming
from mmgvps.models.segmentors.stream import Stream

# Only classes of these modules, and of the tracker's own, are rebuilt. Nothing is imported or run.
_TRUSTED = (
    "mmgvps.structures.",
    "mmgvps.geometry.",
    "mmgvps.models.trackers.",
    "mmgvps.datasets.intake.Intake",
    "mmgvps.io.images.BitDepth",
    "mmengine.structures.",
)


@dataclass
class VideoState:
    intake: Intake
    stream: Stream
    frames: int = 0  # that have been segmented
    index: int = -1  # of the last of them

    def dump(self) -> bytes:
        own = {k: v for k, v in vars(self.stream).items() if k not in self.stream.SHARED}
        torch.save({**vars(self), "stream": own, "version": __version__}, file := io.BytesIO())
        return file.getvalue()

    def restore(self, path: Path) -> None:
        trusted = (*_TRUSTED, f"{type(self.stream.tracker).__module__}.")
        with blaming(path, RuntimeError, KeyError):
            classes: list[Any] = []
            for name in torch.serialization.get_unsafe_globals_in_checkpoint(path):
                module, _, own = name.rpartition(".")
                kind = getattr(sys.modules.get(module), own, None)
                if (
                    name.startswith(trusted)
                    and isinstance(kind, type)
                    and kind.__module__ == module
                ):
                    classes.append(kind)
            stored = unpickle(path, classes, device=None)
            if (version := stored.pop("version")) != __version__:
                raise InputError(f"can be resumed only by mmgvps {version}")
            vars(self.stream).update(stored.pop("stream"))
            vars(self).update(stored)
