"""The user's inputs as videos, of which a loose still is one."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from mmgvps.errors import InputError
from mmgvps.geometry.cuts import CutDetector
from mmgvps.io.video import Footage, check_distinct, videos_in
from mmgvps.structures.video import StoredFrame

PAIRS = 12  # of neighbours that are looked at, to tell stills from a video


@dataclass(frozen=True)
class Clip:
    """Every n-th frame of some footage, or one still of it."""

    name: str
    footage: Footage
    every: int
    still: str | None = None  # the one frame, of a folder of loose stills

    @property
    def origin(self) -> Path:
        return self.footage.files[self.still] if self.still else self.footage.path

    @property
    def folder(self) -> str:
        """The name of the folder of its frames' files, or else its own."""
        file = next(iter(self.footage.files.values()), None)
        return file.absolute().parent.name if file else self.name

    @property
    def names(self) -> list[str]:
        """Of its frames."""
        numbers = (f"{index:06}" for index in range(self.footage.length or 1))
        return [self.still] if self.still else (self.footage.names or list(numbers))[:: self.every]

    @property
    def length(self) -> int:
        return 1 if self.still else -(-(self.footage.length or 0) // self.every)

    def __iter__(self) -> Iterator[tuple[int, StoredFrame]]:
        """Each frame with its index in the whole video."""
        if self.still:
            return iter([(0, self.footage.frame(self.still))])
        return islice(enumerate(self.footage), 0, None, self.every)


def _unrelated(footage: Footage, first: str, second: str) -> bool:
    images = [source() for name in (first, second) if (source := footage.frame(name).image)]
    is_cut = CutDetector()
    return images[0].shape != images[1].shape or is_cut(images[0]) or is_cut(images[1])


def _is_loose(footage: Footage) -> bool:
    names = footage.names or []
    if len(names) < 2:
        return False
    starts = np.unique(np.linspace(0, len(names) - 2, PAIRS).astype(int))
    return sum(_unrelated(footage, *names[i : i + 2]) for i in starts) >= 0.75 * len(starts)


def open_clips(inputs: Sequence[Path], every: int, stills: bool, bits: int | None) -> list[Clip]:
    """A folder is loose stills if `stills` says so, or if its neighbours show unrelated scenes."""
    clips = []
    for path in (Path(video) for source in inputs for video in videos_in(source)):
        footage = Footage(path, bits)
        if footage.is_live:
            raise InputError(f"{path}: can be read only once; record it to a file first")
        if footage.video and not footage.length:
            footage.length = footage.video.count()
        if path.is_dir() and (stills or _is_loose(footage)):
            print(f"{path}: each of its {footage.length} images is a still", file=sys.stderr)
            clips += [Clip(name, footage, 1, name) for name in list(footage.files)[::every]]
        else:
            clips.append(Clip(footage.name, footage, every))
    check_distinct(clip.origin for clip in clips)
    return clips
