"""Frames to an MP4 file."""

import os
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
from av.bitstream import BitStreamFilterContext

from mmgvps.errors import InputError
from mmgvps.io.files import blaming

BT601 = 6  # in FFmpeg's numbering
LONGEST_SIDE = 16_384  # that x264 takes
TICK = Fraction(1, 90_000)


class VideoWriter:
    """H.264 in 4:2:0, which browsers play. An odd side gains one pixel, as that format needs.

    Each frame is a fragment that goes to disk at once, so the file plays however the process ends.
    """

    def __init__(self, path: Path, fps: float) -> None:
        self.path, self.fps, self.count, self.last = path, fps, 0, -1
        self.whole = 0  # the bytes of the complete fragments
        fragments = "empty_moov+default_base_moof+frag_every_frame"
        options = {"movflags": fragments, "flush_packets": "1"}
        self.container = av.open(str(path.absolute()), "w", options=options)
        rate = Fraction(fps).limit_denominator(1001) or Fraction(1, 1001)
        options = {"preset": "ultrafast", "tune": "zerolatency"}
        self.stream = self.container.add_stream("libx264", rate, options)
        self.stream.pix_fmt, self.stream.codec_context.time_base = "yuv420p", TICK
        self.stream.codec_context.colorspace = BT601  # OpenCV's; players would guess by the size

    def write(self, image: np.ndarray, time: float | None = None) -> None:
        """Show the BGR `image` from `time` in seconds, or else at the frame rate."""
        if (excess := max(image.shape[:2]) / LONGEST_SIDE) > 1:
            size = [max(int(side / excess), 1) for side in image.shape[1::-1]]
            image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        height, width = image.shape[:2]
        image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        if not self.count:
            self.stream.height, self.stream.width = image.shape[:2]
        planes = np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420), np.uint8)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        ticks = round((self.count / self.fps if time is None else time) / TICK)
        frame.pts = self.last = max(ticks, self.last + 1)
        frame.time_base = TICK
        with blaming(self.path, av.FFmpegError):
            self.container.mux(self.stream.encode(frame))
        self.count, self.whole = self.count + 1, self.path.stat().st_size

    @property
    def seconds(self) -> float:
        return float(self.last * TICK) + 1 / self.fps

    def copy_from(self, earlier: Path, count: int) -> None:
        """Start with the first `count` frames of a file of this class, without coding them anew."""
        with blaming(earlier, av.FFmpegError, IndexError), av.open(str(earlier.absolute())) as old:
            stream = old.streams.video[0]
            self.stream.height, self.stream.width = stream.height, stream.width
            as_encoded = BitStreamFilterContext("h264_mp4toannexb", stream)
            for stored in islice(filter(lambda packet: packet.size, old.demux(stream)), count):
                for packet in as_encoded.filter(stored):
                    packet.time_base, packet.stream = stream.time_base, self.stream
                    self.last = round(packet.pts * stream.time_base / TICK)  # type: ignore[operator]
                    self.container.mux(packet)
        self.count, self.whole = count, self.path.stat().st_size

    def close(self) -> None:
        try:
            with blaming(self.path, av.FFmpegError), self.container:
                if self.count:
                    self.container.mux(self.stream.encode())
        except InputError:
            if self.path.is_file():
                os.truncate(self.path, self.whole)  # a full disk has left half a fragment
            raise
