"""The frames of a video file as a player shows them, with their times."""

import logging
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np

from mmgvps.errors import InputError
from mmgvps.io.files import blaming
from mmgvps.io.images import check_size
from mmgvps.structures.video import Source, StoredFrame

Reached = Callable[[int, float | None], bool]  # of a frame's index and time
LONGEST_GROUP = 64 * 2**20  # bytes from one key frame to the next that can be skipped
_TEXT = ("ansi", "bintext", "xbin", "idf")  # FFmpeg draws text files as video


class VideoFile:
    """Opening it reads the header alone.

    Attributes:
        length: The header's number of frames, which may be off.
        fps: The typical frame rate. It is None, and frames have no times, if the file states none.
        lost: How many packets have so far given no frame.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.lost = path, 0
        with blaming(path, av.FFmpegError), self._open() as container:
            self._read_header(container)

    def _read_header(self, container: Any) -> None:
        stream = _picture_stream(container)
        check_size(stream.height, stream.width)
        # For a bare stream, FFmpeg makes up 25 frames a second.
        self._bare = bool(container.format.flags & av.format.Flags.no_timestamps.value)
        self._bare |= container.format.name.endswith(("_pipe", "image2"))
        own = stream.codec_context.framerate
        rate = own if self._bare else stream.average_rate or stream.guessed_rate
        self.fps, self.length = float(rate or 0) or None, stream.frames or None

    def _open(self) -> Any:
        return av.open(str(self.path.absolute()), options={"protocol_whitelist": "file"})

    def count(self) -> int:
        """The stored frames, found by reading the file without decoding it."""
        with blaming(self.path, av.FFmpegError), self._open() as container:
            return sum(map(_is_shown, container.demux(_picture_stream(container))))

    def _packets(self, container: Any, stream: Any) -> Iterator[Any]:
        return container.demux(stream)

    def frames(self, reached: Reached | None = None) -> Iterator[StoredFrame]:
        """From the last key frame before the first one that has `reached` the wanted part."""
        with blaming(self.path, av.FFmpegError), self._open() as container:
            stream, size = _picture_stream(container), None
            # AVI stores the order of decoding alone.
            clock = _Clock(self.fps, stream.time_base, self._bare, container.format.name == "avi")
            packets = self._packets(container, stream)
            shuffled = (clock.bare or clock.by_decoding) and stream.codec_context.has_b_frames
            if reached and not shuffled and not reached(0, copy(clock).time(None)):
                clock, packets = _skip(packets, clock, reached)
            for frame in self._decode(packets, stream, clock.count):
                if clock.shown_from is not None and (frame.pts or 0) < clock.shown_from:
                    continue
                check_size(frame.height, frame.width)
                size = size or _shown_size(frame, stream)  # a player keeps its window
                index, clock.shown_from = clock.count, None
                pixels = Source(f"{self.path}, frame {index}", partial(_shown, frame, size))
                yield StoredFrame(f"{index:06}", pixels, time=clock.time(frame), index=index)

    def _decode(self, source: Iterator[Any], stream: Any, count: int) -> Iterator[av.VideoFrame]:
        """Damage is concealed, as by a player. A file that ends early is an error at its end."""
        packets, end, damaged, self.lost = count, 0.0, [], 0
        try:
            for packet in source:
                packets += packet.size > 0
                try:
                    frames = packet.decode()
                except av.InvalidDataError:
                    frames, self.lost = [], self.lost + 1
                    damaged.append(count)
                for frame in frames:
                    if frame.is_corrupt:
                        damaged.append(count)
                    yield frame
                    count += 1
                    ticks = (frame.pts or 0) + (frame.duration or 0)
                    end = max(end, float(ticks * stream.time_base))
        except av.FFmpegError as error:
            raise InputError(f"is corrupt or cut short after {count} frames") from error
        # A file that is cut between two frames decodes without an error.
        early = end and _stated_end(stream) - end > 2.5 / (self.fps or 1)
        if not count or (early and packets != stream.frames):
            raise InputError(f"is cut short after {count} frames")
        if damaged:
            logging.getLogger("mmgvps").warning(
                f"{self.path}: is damaged in {len(damaged)} place(s), the first at frame "
                f"{damaged[0]}; {count} frames were read as a player shows them, {self.lost} lost"
            )


class _Clock:
    """Seconds since the first frame. They go on at the last pace where stamps lack or go back."""

    def __init__(self, fps: float | None, tick: Any, bare: bool, by_decoding: bool) -> None:
        self.pace, self.tick, self.bare, self.by_decoding = fps and 1 / fps, tick, bare, by_decoding
        self.now: float | None = None
        self.origin: float | None = None
        self.count = 0  # of the frames that it has timed
        self.shown_from: int | None = None  # after a skip, the stamp of the key frame

    def ticks(self, item: Any) -> int | None:
        """Of a frame or a packet."""
        return None if self.bare or item is None else item.dts if self.by_decoding else item.pts

    def time(self, item: Any) -> float | None:
        """Of the next frame."""
        ticks, self.count = self.ticks(item), self.count + 1
        stamp = None if ticks is None else float(ticks * self.tick)
        if stamp is not None and self.origin is not None and stamp - self.origin > (self.now or 0):
            self.now = stamp - self.origin
        elif self.pace or stamp is not None:
            self.now = 0.0 if self.now is None else self.now + (self.pace or 1e-3)
            self.origin = self.origin if stamp is None else stamp - self.now
        return self.now


def _is_shown(packet: Any) -> bool:
    return packet.size > 0 and not packet.is_discard


def _groups(packets: Iterator[Any]) -> Iterator[list[Any]]:
    """From each key frame to the next, in pieces where that is too long."""
    group: list[Any] = []
    size = 0
    for packet in packets:
        if group and (packet.is_keyframe or size > LONGEST_GROUP):
            yield group
            group, size = [], 0
        group.append(packet)
        size += packet.size
    yield from filter(None, [group])


def _skip(packets: Iterator[Any], clock: _Clock, reached: Reached) -> tuple[_Clock, Iterator[Any]]:
    """Count and time whole groups of pictures, and decode none. Returns where decoding goes on."""
    groups, running = _groups(packets), copy(clock)
    kept: list[Any] = []
    for group in groups:
        key, shown = group[0], [packet for packet in group if _is_shown(packet)]
        usable = key.is_keyframe and (clock.bare or None not in map(clock.ticks, [key, *shown]))
        if usable:
            shown.sort(key=lambda packet: clock.ticks(packet) or 0)
            # Frames that are stored after a key frame but shown before it need the group before.
            leading = sum((clock.ticks(packet) or 0) < (clock.ticks(key) or 0) for packet in shown)
            for packet in shown[: leading * bool(kept)]:
                running.time(packet)
        if not usable or (kept and reached(running.count, copy(running).time(key))):
            kept += group
            break
        if kept:
            clock = copy(running)
            clock.shown_from = key.pts
        kept = group
        for packet in shown[leading:]:
            running.time(packet)
    return clock, chain(kept, chain.from_iterable(groups))


def _picture_stream(container: Any) -> Any:
    cover = av.stream.Disposition.attached_pic
    for stream in container.streams.video:
        if not stream.disposition & cover and stream.codec_context:
            if stream.codec_context.name in _TEXT:
                raise InputError("is text, not a video")
            return stream
    raise InputError("holds no video")


def _stated_end(stream: av.VideoStream) -> float:
    """When the header says that the video ends, in seconds; 0 if it does not say."""
    if stream.duration and stream.time_base:
        return float(((stream.start_time or 0) + stream.duration) * stream.time_base)
    hours, minutes, seconds = stream.metadata.get("DURATION", "0:0:0").split(":")  # Matroska
    return 3600 * float(hours) + 60 * float(minutes) + float(seconds)


def _shown_size(frame: av.VideoFrame, stream: av.VideoStream) -> tuple[int, int]:
    """Width and height with square pixels."""
    width = max(round(frame.width * float(stream.sample_aspect_ratio or 1)), 1)
    check_size(frame.height, width)
    return width, frame.height


def _shown(frame: av.VideoFrame, size: tuple[int, int], _name: str) -> np.ndarray:
    """BGR, turned and mirrored as the display matrix says."""
    pixels = frame.to_ndarray(width=size[0], height=size[1], format="bgr24")
    if matrix := frame.side_data.get("DISPLAYMATRIX"):
        # The point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return np.ascontiguousarray(pixels)
