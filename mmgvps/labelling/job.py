"""Labelling clips into a data set, going on wherever an earlier run stopped."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from tqdm import tqdm

from mmgvps.errors import InputError
from mmgvps.io.files import blaming
from mmgvps.io.label_maps import read_step
from mmgvps.labelling.boxes import GivenBoxes
from mmgvps.labelling.clips import Clip
from mmgvps.labelling.dataset import LabelledSet
from mmgvps.labelling.linking import Linker
from mmgvps.labelling.teacher import Teacher
from mmgvps.progress import progress
from mmgvps.structures.panoptic import VOID, classes_of, tracks_of
from mmgvps.structures.video import StoredFrame

DEFAULT_FPS = 10  # of frames that have no times
SHEET_AT = (24, 100, 500)  # new frames after which the sheet is drawn, so that it can be seen early


@dataclass
class Job:
    teacher: Teacher
    target: LabelledSet
    given: GivenBoxes | None
    made: int = 0
    indices: dict[str, dict[str, int]] = field(default_factory=dict)  # by video and frame

    def run(self, clips: Sequence[Clip]) -> None:
        total = sum(clip.length for clip in clips)
        done = sum(len(self.target.images(clip.name)) for clip in clips)
        with progress(None, "label", total, done) as bar:
            for clip in clips:
                self._label(clip, bar)

    def _label(self, clip: Clip, bar: tqdm) -> None:
        stored, indices = self.target.images(clip.name), self.indices.setdefault(clip.name, {})
        linker = Linker(self.teacher.space, self._reserved(clip))
        for index, frame in clip:
            assert frame.image
            indices[frame.name] = index
            time = index / DEFAULT_FPS if frame.time is None else frame.time
            if frame.name in stored:
                self.target.check_same(frame, stored[frame.name])
            if not (path := self.target.labels(clip.name, frame.name)).is_file():
                self._add(clip, frame, time, linker, frame.name in stored)
                bar.update(frame.name not in stored)
            elif clip.footage.length != 1 and not clip.still:
                with blaming(frame.image.path):
                    linker.replay(frame.image(), time, read_step(path))

    def _reserved(self, clip: Clip) -> int:
        """The highest track that the user's boxes or the video's earlier labels hold."""
        single = clip.still or clip.footage.length == 1
        folder = self.target.labels(clip.name, "any").parent
        earlier = (tracks_of(read_step(path).values).max() for path in folder.glob("[!.]*.png"))
        return max(
            self.given.last_track if self.given else 0, 0, *(() if single else map(int, earlier))
        )

    def _add(
        self, clip: Clip, frame: StoredFrame, time: float, linker: Linker, stored: bool
    ) -> None:
        assert frame.image
        image, boxes = frame.image(), None
        if self.given and (picture := self.given.find(clip.folder, frame.name)):
            boxes = self.given.boxes(picture, image.shape, self.teacher.space)
        found = self.teacher(image, boxes)
        with blaming(frame.image.path):
            segments = linker.link(image, time, found)
        kept = self.target.space.ids
        segments = segments.map(lambda v: np.where(np.isin(classes_of(v), kept), v, VOID))
        if not stored:
            self.target.add_image(clip.name, frame, image)
        self.target.add_labels(clip.name, frame.name, segments)
        self.made += 1
        if self.made in SHEET_AT:
            self.target.draw_sheet()


def needs_detector(clips: Sequence[Clip], given: GivenBoxes | None) -> bool:
    """Whether any frame may lack boxes. A file of boxes that fits no frame is a mistake."""
    if given is None:
        return True
    boxed = [given.find(clip.folder, name) is not None for clip in clips for name in clip.names]
    if not any(boxed):
        raise InputError(f"{given.path}: names none of the frames, such as {clips[0].names[0]}")
    return not all(boxed)
