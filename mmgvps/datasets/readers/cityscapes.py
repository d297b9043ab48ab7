"""Cityscapes' stills, and Cityscapes-DVPS."""

from itertools import groupby
from pathlib import Path

import numpy as np

from mmgvps.datasets.readers.base import Reader, first_existing
from mmgvps.errors import InputError
from mmgvps.io.calibration import read_camera
from mmgvps.io.fields import disparity_as_depth, read_depth
from mmgvps.io.files import entries, some, subfolders
from mmgvps.io.images import read_image
from mmgvps.io.label_maps import read_integers
from mmgvps.structures.panoptic import VOID, Runs, segments_of
from mmgvps.structures.video import Source, StoredFrame, Video

_LABEL_IDS = [7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33]
_TRAIN_IDS = np.full(1000, VOID, np.uint8)
_TRAIN_IDS[_LABEL_IDS] = np.arange(len(_LABEL_IDS))


def cityscapes_file(root: Path, folder: str, split: str, name: str, ending: str) -> Path:
    return root / folder / split / name.split("_")[0] / f"{name}_{ending}"


def _read_instance_ids(path: Path) -> Runs:
    """A value is a label id or, for an instance, 1000 times that plus an index."""
    return read_integers(path).map(
        lambda v: segments_of(_TRAIN_IDS[np.where(v < 1000, v, v // 1000)], v * (v >= 1000))
    )


def _read_dvps(path: Path) -> Runs:
    """A value is 1000 times the class plus an index, and 32000 is void."""
    return read_integers(path).map(lambda v: segments_of(np.where(v == 32000, VOID, v // 1000), v))


def _names_ending(folder: Path, *endings: str) -> list[str]:
    """The names, without the ending, of the files that have one of `endings`."""
    files = [path.name for path in entries(folder)]
    names = {name.removesuffix(end) for name in files for end in endings if name.endswith(end)}
    if not names:
        raise InputError(f"{folder}: expected *{' or *'.join(endings)}, found {some(files)}")
    return sorted(names)


class Cityscapes(Reader):
    """`leftImg8bit` and `gtFine`. Depth comes from `camera` with `disparity` or `rightImg8bit`."""

    protocol = "Cityscapes"
    classes = "cityscapes"
    windows = (1,)

    def videos(self) -> list[Video]:
        labelled = self.split != "test"  # whose gtFine files are blanks
        folder, ending = "gtFine", "_gtFine_instanceIds.png"
        if not labelled:
            folder, ending = "leftImg8bit", "_leftImg8bit.png"
        cities = subfolders(self.root / folder / self.split)
        names = [name for city in cities for name in _names_ending(city, ending)]
        return [Video(name, [self._frame(name, labelled)]) for name in names]

    def _frame(self, name: str, labelled: bool) -> StoredFrame:
        def file(folder: str, ending: str) -> Path:
            return cityscapes_file(self.root, folder, self.split, name, ending)

        camera = Source(file("camera", "camera.json"), read_camera)
        truth = Source(file("gtFine", "gtFine_instanceIds.png"), _read_instance_ids)
        depth = disparity_as_depth(file("disparity", "disparity.png"), camera)
        return StoredFrame(
            name,
            Source(file("leftImg8bit", "leftImg8bit.png"), read_image),
            truth=truth if labelled else None,
            right=Source(file("rightImg8bit", "rightImg8bit.png"), read_image),
            camera=camera,
            depth=depth if (self.root / "disparity").is_dir() else None,
        )


class CityscapesDvps(Reader):
    """`video_sequence/SPLIT/CLIP_INDEX_..._{leftImg8bit,gtFine_instanceTrainIds,depth}.png`."""

    protocol = "Cityscapes-DVPS"
    fps = 3.4
    classes = "cityscapes"

    def videos(self) -> list[Video]:
        folder = first_existing(self.root / "video_sequence", self.root) / self.split
        frames = [
            StoredFrame(
                name,
                Source(folder / f"{name}_leftImg8bit.png", read_image),
                truth=Source(folder / f"{name}_gtFine_instanceTrainIds.png", _read_dvps),
                depth=Source(folder / f"{name}_depth.png", read_depth),
            )
            for name in _names_ending(folder, "_leftImg8bit.png", "_gtFine_instanceTrainIds.png")
        ]
        clips = groupby(frames, lambda frame: frame.name.split("_")[0])
        return [Video(clip, list(group)) for clip, group in clips]
