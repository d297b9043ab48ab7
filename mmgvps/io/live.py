"""Video that can be read only once: standard input, a pipe, a camera, or an address."""

import logging
import re
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import av

from mmgvps.errors import InputError
from mmgvps.io.video_file import Reached, VideoFile
from mmgvps.structures.video import StoredFrame

TIMEOUT = 30.0  # seconds of silence from an address
BACKLOG = 256 * 2**20  # bytes that are read ahead
LAG = 0.3  # seconds of video that may wait before frames are dropped
WATCH, FASTEST = 1.0, 1.5  # a source is live once, for so many seconds, it ran at most so fast


def is_live(source: str | Path) -> bool:
    if str(source) == "-" or re.match(r"[a-z][a-z0-9+]+://", str(source)):
        return True
    return Path(source).is_fifo() or Path(source).is_char_device()


class LiveVideo(VideoFile):
    """Nothing is opened before the first frame is asked for.

    A source that delivers at the pace of its own times is live: frames that the reader is too slow
    for are then dropped. A file sent through a pipe comes faster than that, and loses none.
    """

    def __init__(self, source: str | Path, keep_frames: bool = False) -> None:
        self.source, self.keep_frames, self.lost, self.length = str(source), keep_frames, 0, None
        self.fps, self.path, self.name = None, Path(source), Path(source).stem
        if "://" in self.source:  # without a password or a token, which must reach no file or log
            address = urlsplit(self.source)
            host = address.netloc.rpartition("@")[2]
            self.path = f"{address.scheme}://{host}"  # type: ignore[assignment]
            self.name = re.sub(r"[^\w-]+", "_", host) or address.scheme
        elif self.source == "-":
            self.path, self.name = Path("standard input"), "stdin"

    @contextmanager
    def _open(self) -> Iterator[Any]:
        remote = "://" in self.source
        source = self.source if remote else str(Path(self.source).absolute())
        try:
            container = av.open(
                "pipe:0" if self.source == "-" else source,
                format="v4l2" if source.startswith("/dev/video") else None,
                options={"analyzeduration": "500000"},
                timeout=TIMEOUT if remote else None,
            )
        except av.FFmpegError as error:
            raise InputError(error.strerror) from None
        self._backlog = _Backlog()
        try:
            self._read_header(container)
            yield container
        finally:
            self._backlog.close()

    def _packets(self, container: Any, stream: Any) -> Iterator[Any]:
        return self._backlog.drain(container, stream, self.fps or 25)

    def frames(self, reached: Reached | None = None) -> Iterator[StoredFrame]:
        dropped = 0
        for frame in super().frames():
            if self._backlog.lag() > LAG and not self.keep_frames:
                dropped += 1
            else:
                yield frame
        if dropped:
            logging.getLogger("mmgvps").warning(
                f"{self.path}: {dropped} frames were dropped to keep up; --keep-frames keeps all"
            )


class _Backlog:
    """Packets, which a thread takes from the source as they come. That thread closes it."""

    def __init__(self) -> None:
        self.waiting: deque[Any] = deque()  # packets, and last an exception or None
        self.size, self.fps, self.live, self.closed = 0, 1.0, False, False
        self.changed = threading.Condition()

    def lag(self) -> float:
        """The seconds of live video that wait."""
        return self.live * len(self.waiting) / self.fps

    def _fill(self, container: Any, stream: Any) -> None:
        arrivals: deque[float] = deque()
        try:
            for packet in container.demux(stream):
                arrivals.append(now := time.monotonic())
                if now - arrivals[0] > WATCH:
                    self.live |= len(arrivals) / self.fps < FASTEST * (now - arrivals[0]) + LAG
                    arrivals.clear()
                with self.changed:
                    if self.size > BACKLOG:  # from here on, we set the pace
                        arrivals.clear()
                    self.changed.wait_for(lambda: self.size <= BACKLOG or self.closed)
                    if self.closed:
                        break
                    self.size += packet.size
                self._add(packet)
            self._add(None)
        except Exception as error:
            self._add(error)
        with self.changed:
            self.changed.wait_for(lambda: self.closed)
        container.close()

    def _add(self, item: Any) -> None:
        with self.changed:
            self.waiting.append(item)
            self.changed.notify_all()

    def drain(self, container: Any, stream: Any, fps: float) -> Iterator[Any]:
        self.fps = fps
        threading.Thread(target=self._fill, args=(container, stream), daemon=True).start()
        while True:
            with self.changed:
                self.changed.wait_for(lambda: self.waiting)
                item = self.waiting.popleft()
                self.size -= getattr(item, "size", 0)
                self.changed.notify_all()
            if isinstance(item, Exception):
                raise item
            if item is None:
                return
            yield item

    def close(self) -> None:
        self.closed = True
        self._add(None)
