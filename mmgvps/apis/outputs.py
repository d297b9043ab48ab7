"""The files of one video."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from mmgvps.apis.recording import Frames
from mmgvps.apis.results import Result
from mmgvps.errors import InputError
from mmgvps.io.files import blaming, write_bytes
from mmgvps.io.images import write_png
from mmgvps.io.results import FrameSegments, ResultWriter
from mmgvps.io.runs import record_name
from mmgvps.io.track_lines import append_line, lives_in, read_lines, write_table
from mmgvps.io.video_writer import VideoWriter
from mmgvps.visualization.birds_eye import BirdsEye
from mmgvps.visualization.page import track_page
from mmgvps.visualization.scene import RerunFile, write_ply

PLAYBACK_FPS = 10  # of the overlay, when the frame rate is unknown


def write_formats(writers: Sequence[ResultWriter], video: Frames, result: Result) -> None:
    scores = {track.id: track.score for track in result.tracks}
    file = video.files[result.name].name if result.name in video.files else None
    segments = FrameSegments(video.name, result.name, result.index, result.segments, scores, file)
    for writer in writers:
        writer.write(segments)


class Outputs(ExitStack):
    """None is created before the first result exists. Closing them adds the table and the page."""

    def __init__(
        self, folder: Path, video: Frames, save: Sequence[str], writers: Sequence[ResultWriter]
    ) -> None:
        super().__init__()
        self.folder, self.video, self.save, self.writers = folder, video, save, writers
        self.count, self.began = 0, 0.0  # the frames in the files, and the time of the first
        self.movie: VideoWriter | None = None
        self.rerun: RerunFile | None = None
        self.map: BirdsEye | None = None
        self.callback(self._summarise)

    def path(self, suffix: str) -> Path:
        return self.folder / f"{self.video.name}.{suffix}"

    def keep(self, count: int, began: float) -> None:
        """Go on after the first `count` frames of an earlier run."""
        self.count, self.began = count, began
        if "tracks" in self.save:
            with blaming(path := self.path("jsonl")), path.open("rb") as file:
                lengths = [len(line) for line in islice(file, count) if line.endswith(b"\n")]
                if len(lengths) < count:
                    raise InputError(f"has lost some of its {count} lines; pass --overwrite")
                os.truncate(path, sum(lengths))
        if "overlay" in self.save and not self.video.is_still:
            earlier = self.folder / record_name(self.video.name, "mp4")
            if not earlier.exists():  # it does after a kill during this copy
                self.path("mp4").rename(earlier)
            self._movie().copy_from(earlier, count)
            earlier.unlink()

    def _movie(self) -> VideoWriter:
        if not self.movie:
            movie = VideoWriter(self.path("mp4"), self.video.fps or PLAYBACK_FPS)
            self.movie = self.enter_context(closing(movie))
        return self.movie

    def write(self, result: Result) -> None:
        name = Path(self.video.name, result.name)
        self.began = self.began if self.count else result.time or 0
        write_formats(self.writers, self.video, result)
        if "depth" in self.save and result.depth is not None:
            steps = (result.depth * 256).round()
            write_png(
                self.folder / f"depth/{name}.png", (steps * (steps < 2**16)).astype(np.uint16)
            )
        if "points" in self.save and result.in_metres:
            write_ply(self.folder / f"points/{name}.ply", result)
        if "tracks" in self.save:
            append_line(self.path("jsonl"), result)
        self.count += 1
        if not {"rerun", "overlay"} & {*self.save}:
            return
        picture = result.plot()
        if "rerun" in self.save:
            self.rerun = self.rerun or self.enter_context(closing(RerunFile(self.path("rrd"))))
            self.rerun.write(result, picture)
        if "overlay" in self.save:
            self._show(result, picture)

    def _show(self, result: Result, picture: np.ndarray) -> None:
        if self.video.in_metres:
            self.map = self.map or BirdsEye(len(picture))
            picture = np.hstack([picture, self.map.draw(result.tracks, result.camera)])
        if self.video.is_still:
            write_bytes(self.path("overlay.jpg"), cv2.imencode(".jpg", picture)[1].data)
        else:
            self._movie().write(picture, None if result.time is None else result.time - self.began)

    def _summarise(self) -> None:
        if "tracks" not in self.save or not self.count:
            return
        lives = lives_in(read_lines(self.path("jsonl")))
        write_table(self.path("tracks.csv"), lives)
        if movie := self.movie:

            def shown_at(number: int, _index: int, time: float | None) -> float:
                return number / movie.fps if time is None else time - self.began

            page = track_page(self.video.name, lives, movie.seconds, shown_at)
            write_bytes(self.path("html"), page.encode(errors="replace"))
