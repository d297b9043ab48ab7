"""Frames from a video file, a folder or one image, and frames to an MP4 file."""

from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from mmgvps.errors import InputError
from mmgvps.io.files import blaming, entries, files_by_stem, some
from mmgvps.io.images import IMAGE_SUFFIXES, check_size, read_image
from mmgvps.structures.video import Source

BT601 = 6  # in FFmpeg's numbering


class Footage:
    """One video, however it is stored. Opening it reads the header or the listing alone.

    Attributes:
        names: The frames' names, or None for a video file, whose frames are numbered from 000000.
        length: The number of frames, if known; a video file's header may be slightly off.
        fps: The frame rate of a video file.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.resolve().name if path.name in ("", "..") else path.name
        self.fps: float | None = None
        self.length: int | None
        self.files: dict[str, Path] = {}
        if path.is_dir():
            self.files = files_by_stem(path, IMAGE_SUFFIXES)
            if not self.files:
                raise InputError(
                    f"{path}: holds no images, only {some(p.name for p in entries(path))}"
                )
        elif not path.exists():
            raise InputError(f"{path}: no such file or folder")
        else:
            self.name = path.stem
            if path.suffix.lower() in IMAGE_SUFFIXES:
                self.files = {path.stem: path}
        self.names, self.length = list(self.files) or None, len(self.files)
        if not self.files:
            with blaming(path, av.FFmpegError), self._open() as container:
                stream = container.streams.video[0]
                check_size(stream.height, stream.width)
                self.fps = float(stream.average_rate or stream.guessed_rate or 0) or None
                self.length = stream.frames or None

    def _open(self) -> Any:
        container = av.open(str(self.path.absolute()), options={"protocol_whitelist": "file"})
        if not container.streams.video:
            container.close()
            raise InputError("holds no video")
        return container

    def __iter__(self) -> Iterator[tuple[str, Source[np.ndarray]]]:
        """Each frame's name and its upright BGR pixels."""
        for name, path in self.files.items():
            yield name, Source(path, read_image)
        if not self.files:
            for index, frame in enumerate(self._decode()):
                yield f"{index:06}", Source(f"{self.path}, frame {index}", partial(_upright, frame))

    def _decode(self) -> Iterator[av.VideoFrame]:
        with blaming(self.path, av.FFmpegError), self._open() as container:
            stream, count, end = container.streams.video[0], 0, 0.0
            try:
                for frame in container.decode(stream):
                    if frame.is_corrupt:
                        raise InputError(f"frame {count} is corrupt")
                    yield frame
                    count += 1
                    ticks = (frame.pts or 0) + (frame.duration or 0)
                    end = max(end, float(ticks * stream.time_base))
            except av.FFmpegError as error:
                raise InputError(f"is corrupt or cut short after {count} frames") from error
            # A file that is cut between two frames decodes without an error.
            early = end and _stated_end(stream) - end > 2.5 / (self.fps or 1)
            if not count or (early and count != stream.frames):
                raise InputError(f"is cut short after {count} frames")


def _stated_end(stream: av.VideoStream) -> float:
    """When the header says that the video ends, in seconds; 0 if it does not say."""
    if stream.duration and stream.time_base:
        return float(((stream.start_time or 0) + stream.duration) * stream.time_base)
    hours, minutes, seconds = stream.metadata.get("DURATION", "0:0:0").split(":")  # Matroska
    return 3600 * float(hours) + 60 * float(minutes) + float(seconds)


def _upright(frame: av.VideoFrame, _name: str) -> np.ndarray:
    pixels = frame.to_ndarray(format="bgr24")
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))


class VideoWriter:
    """H.264 in 4:2:0, which browsers play. An odd side gains one pixel, as that format needs."""

    def __init__(self, path: Path, fps: float) -> None:
        self.path, self.count = path, 0
        self.container = av.open(str(path.absolute()), "w", options={"movflags": "+faststart"})
        rate = Fraction(fps).limit_denominator(1001)
        self.stream = self.container.add_stream("libx264", rate, {"preset": "ultrafast"})
        self.stream.pix_fmt = "yuv420p"
        self.stream.codec_context.colorspace = BT601  # OpenCV's; players would guess by the size

    def write(self, image: np.ndarray) -> None:
        height, width = image.shape[:2]
        image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        if not self.count:
            self.stream.height, self.stream.width = image.shape[:2]
        planes = np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420), np.uint8)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        with blaming(self.path, av.FFmpegError):
            self.container.mux(self.stream.encode(frame))
        self.count += 1

    def close(self) -> None:
        with blaming(self.path, av.FFmpegError), self.container:
            if self.count:
                self.container.mux(self.stream.encode())
