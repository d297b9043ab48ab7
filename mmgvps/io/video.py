"""Frames from a video file, a folder or one image file."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageSequence

from mmgvps.errors import InputError
from mmgvps.io.files import blaming, entries, files_by_stem, some
from mmgvps.io.frame_order import in_time_order
from mmgvps.io.images import IMAGE_SUFFIXES, BitDepth, check_size, count_pages, read_pixels
from mmgvps.io.video_file import VideoFile
from mmgvps.structures.video import Source, StoredFrame


class Footage:
    """One video, however it is stored. Opening it reads the header or the listing alone.

    Args:
        bits: How many bits of 16-bit images are used; see `BitDepth`.

    Attributes:
        names: The frames' names, or None for a file of frames, which are numbered from 000000.
        length: The number of frames, if known; a video file's header may be off.
        fps: The typical frame rate of a video file.
    """

    def __init__(self, path: Path, bits: int | None = None) -> None:
        self.path, self.depth = path, BitDepth(bits)
        self.name = path.resolve().name if path.name in ("", "..") else path.name
        self.files: dict[str, Path] = {}
        self.video: VideoFile | None = None
        pages = 0
        if path.is_dir():
            files = files_by_stem(path, IMAGE_SUFFIXES)
            with blaming(path):
                if not files:
                    raise InputError(f"holds no images, only {some(p.name for p in entries(path))}")
                self.files = {name: files[name] for name in in_time_order(files)}
        elif not path.exists():
            raise InputError(f"{path}: no such file or folder")
        else:
            self.name = path.stem
            if path.suffix.lower() not in IMAGE_SUFFIXES:
                self.video = VideoFile(path)
            elif (pages := count_pages(path)) == 1:
                self.files = {path.stem: path}
        self.names = list(self.files) or None
        self.length = self.video.length if self.video else len(self.files) or pages
        self.fps = self.video.fps if self.video else None

    def __iter__(self) -> Iterator[StoredFrame]:
        """Each has a name, upright BGR pixels and, where the file has them, a time."""
        if self.video:
            yield from self.video
        elif self.files:
            yield from map(self.frame, self.files)
        else:
            for index, frame in enumerate(self._pages()):
                yield replace(frame, name=f"{index:06}")

    def frame(self, name: str) -> StoredFrame:
        """One of `names`."""
        return StoredFrame(name, Source(self.files[name], self._read))

    def _read(self, path: Path) -> np.ndarray:
        with blaming(path):
            if (pages := count_pages(path)) > 1:
                raise InputError(f"holds {pages} frames; give it as an input of its own")
            return self.depth(read_pixels(path))

    def _pages(self) -> Iterator[StoredFrame]:
        """Of a TIFF, or of an animated PNG or WebP."""
        with blaming(self.path), Image.open(self.path) as file:
            time = 0.0
            for index, page in enumerate(ImageSequence.Iterator(file)):
                check_size(page.height, page.width)
                name = f"{self.path}, frame {index}"
                if file.format == "TIFF":  # Pillow would cut its colours to 8 bits
                    yield StoredFrame("", Source(name, partial(self._tiff_page, index)))
                    continue
                pixels = cv2.cvtColor(np.asarray(page.convert("RGB")), cv2.COLOR_RGB2BGR)
                duration = page.info.get("duration", 0) / 1000
                source = Source(name, partial(lambda image, _: image, pixels))
                yield StoredFrame("", source, time=time if duration else None)
                time += duration

    def _tiff_page(self, index: int, name: str) -> np.ndarray:
        flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
        with blaming(name, cv2.error):
            content = np.memmap(self.path, np.uint8, "r")
            _, pages = cv2.imdecodemulti(content, flags, range=(index, index + 1))
            if not pages:
                raise InputError("the image is corrupt or cut short")
            return self.depth(pages[0])


def check_distinct(videos: Iterable[tuple[Path, str]]) -> None:
    """Refuse inputs, each given with its name, whose results would share files."""
    seen: dict[str, Path] = {}
    for path, name in videos:
        if name.casefold() in seen:
            other = seen[name.casefold()]
            raise InputError(f"{other} and {path}: have one name, so their results would mix")
        seen[name.casefold()] = path
