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
from mmgvps.io.live import LiveVideo, is_live
from mmgvps.io.video_file import Reached, VideoFile
from mmgvps.structures.video import Source, StoredFrame

VIDEO_SUFFIXES = [
    ".3gp",
    ".avi",
    ".flv",
    ".h264",
    ".h265",
    ".hevc",
    ".m2ts",
    ".m4v",
    ".mkv",
    ".mov",
    ".mp4",
    ".mpeg",
    ".mpg",
    ".mts",
    ".ts",
    ".webm",
    ".wmv",
]


def name_of(source: str | Path) -> str:
    """What the results of a video are called."""
    if is_live(source):
        return LiveVideo(source).name
    path = Path(source)
    return (
        (path.resolve() if path.name in ("", "..") else path).name if path.is_dir() else path.stem
    )


def videos_in(source: str | Path) -> list[str | Path]:
    """The video files in a folder that has no more images than those; or else `source` itself."""
    files = entries(Path(source)) if not is_live(source) and Path(source).is_dir() else []
    videos, images = (
        [path for path in files if path.suffix.lower() in suffixes]
        for suffixes in (VIDEO_SUFFIXES, IMAGE_SUFFIXES)
    )
    return [*videos] if len(videos) >= max(len(images), 1) else [source]


class Footage:
    """One video, however it is stored. Opening it reads the header or the listing alone.

    Args:
        bits: How many bits of 16-bit images are used; see `BitDepth`.
        keep_frames: See `LiveVideo`.

    Attributes:
        names: The frames' names, or None for a file of frames, which are numbered from 000000.
        length: The number of frames, if known; a video file's header may be off.
    """

    def __init__(
        self, source: str | Path, bits: int | None = None, keep_frames: bool = False
    ) -> None:
        self.path = path = Path(source)
        self.name, self.depth, self.is_live = name_of(source), BitDepth(bits), is_live(source)
        self.files: dict[str, Path] = {}
        self.video: VideoFile | None = None
        pages = 0
        if self.is_live:
            self.video = LiveVideo(source, keep_frames)
            self.path = self.video.path
        elif path.is_dir():
            files = files_by_stem(path, IMAGE_SUFFIXES)
            with blaming(path):
                if not files:
                    raise InputError(f"holds no images, only {some(p.name for p in entries(path))}")
                self.files = {name: files[name] for name in in_time_order(files)}
        elif not path.exists():
            raise InputError(f"{path}: no such file or folder")
        elif path.suffix.lower() not in IMAGE_SUFFIXES:
            self.video = VideoFile(path)
        elif (pages := count_pages(path)) == 1:
            self.files = {path.stem: path}
        self.is_still = pages == 1
        self.names = list(self.files) or None
        self.length = self.video.length if self.video else len(self.files) or pages

    @property
    def fps(self) -> float | None:
        """The typical frame rate of a video file."""
        return self.video.fps if self.video else None

    def __iter__(self) -> Iterator[StoredFrame]:
        return self.frames()

    def frames(self, reached: Reached | None = None) -> Iterator[StoredFrame]:
        """Each has a name, an index, upright BGR pixels and, where the file has them, a time.

        Frames may be left out until `reached` is true of one's index and time.
        """
        if self.video:
            yield from self.video.frames(reached)
        else:
            for index, frame in enumerate(
                map(self.frame, self.files) if self.files else self._pages()
            ):
                yield replace(frame, name=frame.name or f"{index:06}", index=index)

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


def check_distinct(sources: Iterable[str | Path]) -> None:
    """Refuse inputs whose results would share files."""
    seen: dict[str, str | Path] = {}
    for source in sources:
        shown, name = (
            LiveVideo(source).path if is_live(source) else source,
            name_of(source).casefold(),
        )
        if name in seen:
            raise InputError(f"{seen[name]} and {shown}: have one name, so their results would mix")
        seen[name] = shown
