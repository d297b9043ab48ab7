"""Running on a recording and writing everything that `predict` promises."""

import json
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from mmgvps.io.files import append_lines
from mmgvps.io.results import FrameSegments, ResultWriter, replaced_outputs
from mmgvps.io.video_writer import VideoWriter
from mmgvps.structures.frame import Frame
from mmgvps.structures.result import FrameResult
from mmgvps.visualization.birds_eye import BirdsEye
from mmgvps.visualization.overlay import draw_segments

if TYPE_CHECKING:
    from mmgvps.apis.inferencer import VPSInferencer

JSONL_FORMAT = 1
AXES = "left camera: x right, y down, z forward, in m; velocity relative to it, in m/s"
PLAYBACK_FPS = 10  # of the overlay, when the frame rate is unknown


def outputs_of(folder: Path, videos: Sequence[str], formats: Iterable[str]) -> list[str]:
    """All in `folder` that a run on `videos` takes the place of."""
    own = [f"{video}.{suffix}" for video in videos for suffix in ("jsonl", "mp4")]
    return [*replaced_outputs(folder, videos, formats), *own]


class Outputs(ExitStack):
    """The files of one video. None is created before the first result exists."""

    def __init__(
        self,
        folder: Path,
        video: str,
        writers: Sequence[ResultWriter],
        fps: float | None,
        files: Mapping[str, Path],
    ) -> None:
        super().__init__()
        self.space, self.fps = writers[0].space, fps
        self.folder, self.video, self.writers, self.files = folder, video, writers, files

    def write(self, index: int, result: FrameResult) -> None:
        frame = result.name
        scores = {track.id: track.score for track in result.tracks}
        file = self.files[frame].name if frame in self.files else None
        for writer in self.writers:
            writer.write(FrameSegments(self.video, frame, index, result.segments, scores, file))
        record: dict[str, Any] = {"format": JSONL_FORMAT, "frame": frame, "index": index}
        if result.time is not None:
            record["time"] = round(result.time, 4)
        if result.in_metres:
            record["axes"] = AXES
        record["tracks"] = [track.to_json() for track in result.tracks]
        append_lines(self.folder / f"{self.video}.jsonl", [json.dumps(record), "\n"])
        if index == 0:
            movie = VideoWriter(self.folder / f"{self.video}.mp4", self.fps or PLAYBACK_FPS)
            self.movie = self.enter_context(closing(movie))
            self.map = BirdsEye(len(result.image)) if result.in_metres else None
        picture = draw_segments(result.image, result.segments, self.space)
        if self.map:
            picture = np.hstack([picture, self.map.draw(result.tracks)])
        self.movie.write(picture, result.time)


def write_video(
    vps: "VPSInferencer",
    frames: Iterable[Frame],
    folder: Path,
    video: str,
    writers: Sequence[ResultWriter],
    length: int | None,
    fps: float | None = None,
    files: Mapping[str, Path] | None = None,
) -> None:
    """Step through named frames, writing each while the next one is segmented.

    However it ends, the frames done so far are in all the outputs and the overlay plays.
    """
    with (
        Outputs(folder, video, writers, vps.fps or fps, files or {}) as outputs,
        ThreadPoolExecutor(1) as thread,
        tqdm(desc=video, total=length, unit="frame", delay=0.01) as progress,
    ):
        writing = thread.submit(lambda: None)
        for index, result in enumerate(vps.run(frames)):
            writing.result()
            writing = thread.submit(outputs.write, index, result)
            progress.update()
        writing.result()
