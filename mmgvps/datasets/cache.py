"""The cache that `mmgvps prepare` fills and the data set reads.

`manifest.json` holds the format version, the settings, the finished splits and the depth
statistics. Under `depth`, `flow` and `labels`, each frame has a PNG at `SPLIT/VIDEO/`. Depth is 16
bits of 1/128 m. Flow is the dx plane above the dy plane, in 16 bits of 1/16 pixel plus 32768.
Labels have the STEP encoding.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmgvps.errors import InputError
from mmgvps.io.fields import read_png16
from mmgvps.io.files import blaming, read_json, write_json
from mmgvps.io.images import write_png
from mmgvps.io.label_maps import read_step
from mmgvps.structures.flow import Direction, Flow
from mmgvps.structures.video import Source, StoredFrame

CACHE_FORMAT = 1
DEFAULT_FOLDER = "mmgvps_cache"
KINDS = ("depth", "flow", "labels")


def write_depth(path: Path, depth: np.ndarray) -> None:
    """Depth past 511 m becomes unknown."""
    write_png(path, np.where(depth < 511, depth * 128, 0).round().astype(np.uint16))


def read_depth(path: Path) -> np.ndarray:
    return read_png16(path) * np.float32(1 / 128)


def write_flow(path: Path, flow: Flow) -> None:
    planes = np.vstack(cv2.split(flow.vectors))
    write_png(path, (planes * 16 + 32768).round().clip(0, 65535).astype(np.uint16))


def read_flow(path: Path, direction: Direction) -> Flow:
    vectors = cv2.merge(np.vsplit(read_png16(path), 2)) * np.float32(1 / 16)
    vectors -= 2048
    return Flow(vectors, direction)


class Cache:
    """A cache folder. `manifest` is None until something was prepared there."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._path = folder, folder / "manifest.json"
        self.manifest: dict[str, Any] | None = None
        if self._path.is_file():
            manifest = read_json(self._path)
            with blaming(self._path, KeyError, TypeError):
                if manifest["format"] > CACHE_FORMAT:
                    raise InputError(f"has format {manifest['format']}, which needs a newer mmgvps")
            self.manifest = manifest

    def save(self, **fields: Any) -> None:
        self.manifest = {"format": CACHE_FORMAT, **(self.manifest or {}), **fields}
        write_json(self._path, self.manifest, indent=1)

    def paths(
        self, split: str, video: str, previous: StoredFrame | None, frame: StoredFrame
    ) -> dict[str, Path]:
        """Where each kind that this cache holds for the frame belongs."""
        settings = (self.manifest or {})["settings"]
        names = {
            "depth": settings["depth"] and frame.name,
            # Both names, so that flow is never taken for another pair when frames are added.
            "flow": settings["flow"] and previous and f"{previous.name}--{frame.name}",
            "labels": frame.truth and frame.truth.companions and frame.name,
        }
        return {
            k: self.folder / k / split / video / f"{name}.png" for k, name in names.items() if name
        }

    def attach(
        self, split: str, video: str, previous: StoredFrame | None, frame: StoredFrame
    ) -> StoredFrame:
        """The frame with the cached files as its sources."""
        if self.manifest is None:
            return frame
        if split not in self.manifest["splits"]:
            raise InputError(
                f"{self.folder}: is not complete; run mmgvps prepare with --splits {split}"
            )
        paths = self.paths(split, video, previous, frame)
        if "depth" in paths:
            frame = replace(frame, depth=Source(paths["depth"], read_depth))
        if "flow" in paths:
            read = partial(read_flow, direction=self.manifest["settings"]["flow"]["direction"])
            frame = replace(frame, flow=Source(paths["flow"], read))
        if "labels" in paths:
            frame = replace(frame, truth=Source(paths["labels"], read_step))
        return frame
