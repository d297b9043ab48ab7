"""Cityscapes-VPS, as downloaded or as prepared by VPSNet's scripts."""

from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from mmgvps.datasets.readers.base import Reader, first_existing
from mmgvps.datasets.readers.cityscapes import cityscapes_file
from mmgvps.errors import InputError
from mmgvps.io.calibration import read_camera
from mmgvps.io.classes import NAMED
from mmgvps.io.coco import read_panoptic_json, segments_source
from mmgvps.io.fields import CITYSCAPES_VPS_STEM, disparity_as_depth
from mmgvps.io.files import blaming, entries, some
from mmgvps.io.images import check_same_size, read_image
from mmgvps.io.label_maps import read_integers, read_rgb_codes
from mmgvps.structures.panoptic import VOID, Runs, segments_of
from mmgvps.structures.video import Source, StoredFrame, Video

KEY_FRAME = 3  # of a clip's six, the one that is a Cityscapes still
HOLDOUT_STEP = 8
_SPACE = NAMED["cityscapes"]


def _read_panoptic_inst(path: Path) -> Runs:
    """A value is a stuff class, void, or 1000 times a thing class plus an index."""
    return read_integers(path).map(lambda v: segments_of(np.where(v < 1000, v, v // 1000), v))


def _read_raw(instances_path: Path, colours_path: Path) -> Runs:
    """Combine a colour image of classes with a map of instances, by the benchmark's rules.

    An instance takes its most frequent colour. Thing pixels without an instance become void.
    """
    colours, instances = read_rgb_codes(colours_path), read_integers(instances_path)
    check_same_size(instances_path, instances.shape, colours.shape)
    colours, instances = colours.split_with(instances)
    class_of = {int(np.dot(c.colour, [1, 1 << 8, 1 << 16])): c.id for c in _SPACE.categories}
    palette, colour_rows = np.unique(colours.values, return_inverse=True)
    classes = np.array([class_of.get(code, VOID) for code in palette.tolist()], np.uint32)
    numbers, rows = np.unique(instances.values, return_inverse=True)
    votes = np.zeros((len(numbers), len(palette)), np.int64)
    np.add.at(votes, (rows, colour_rows), colours.lengths)
    winners = classes[votes.argmax(1)]
    is_object = (numbers >= 1000) & _SPACE.is_thing(winners)
    objects = segments_of(winners, winners * 1000 + numbers % 1000)
    stuff = np.where(_SPACE.is_thing(classes), VOID, classes)
    return colours.map(lambda _: np.where(is_object[rows], objects[rows], stuff[colour_rows]))


class CityscapesVps(Reader):
    """The six labelled frames of each clip.

    Beside `train`, `val` and `test` there are `holdout50`, every eighth training clip in order of
    number, and `train350`, the others. Cityscapes' own folders are looked for in the root, beside
    it, and in a `cityscapes` folder beside it.
    """

    protocol = "Cityscapes-VPS"
    fps = 3.4
    classes = "cityscapes"

    @property
    def stored_split(self) -> str:
        return "train" if self.split in ("train350", "holdout50") else self.split

    def videos(self) -> list[Video]:
        split = self.stored_split
        index = first_existing(
            self.root / f"panoptic_gt_{split}_city_vps.json",
            self.root / f"panoptic_im_{split}_city_vps.json",
        )
        if not index.is_file():
            found = some(path.name for path in entries(self.root))
            raise InputError(f"{self.root}: has no panoptic_im_{split}_city_vps.json, only {found}")
        content = read_panoptic_json(index)
        with blaming(index, KeyError, TypeError):
            stems = sorted(str(image["id"]) for image in content["images"])
            self._annotations = {a["image_id"]: a for a in content.get("annotations", [])}
            if odd := [stem for stem in stems if not CITYSCAPES_VPS_STEM.fullmatch(stem)]:
                raise InputError(f"has image ids that are not Cityscapes-VPS names: {some(odd)}")
        self._own = {
            kind: self._by_stem(self.root / split / kind)
            for kind in ("img", "cls", "inst", "panoptic_inst", "panoptic_video")
        }
        beside = self.root.resolve().parent
        self._homes = (beside, self.root, beside / "cityscapes")

        clips = [(clip, list(group)) for clip, group in groupby(stems, lambda stem: stem[:4])]
        if self.split != split:
            held = self.split == "holdout50"
            clips = [c for i, c in enumerate(clips, 1) if (i % HOLDOUT_STEP == 0) == held]
        return [
            Video(clip, [self._frame(stem, group[: KEY_FRAME + 1][-1]) for stem in group])
            for clip, group in clips
        ]

    @staticmethod
    def _by_stem(folder: Path) -> dict[str, Path]:
        files = entries(folder) if folder.is_dir() else []
        return {stem[0]: path for path in files if (stem := CITYSCAPES_VPS_STEM.match(path.name))}

    def _home(self, folder: str) -> Path:
        return first_existing(*(home / folder for home in self._homes))

    def _cityscapes(self, folder: str, stem: str, ending: str) -> Path:
        return cityscapes_file(self._home(folder).parent, folder, "val", stem[10:], ending)

    def _frame(self, stem: str, key: str) -> StoredFrame:
        image = self._cityscapes("leftImg8bit_sequence", stem, "leftImg8bit.png")
        right = self._cityscapes("rightImg8bit_sequence", stem, "rightImg8bit.png")
        camera = Source(self._cityscapes("camera", key, "camera.json"), read_camera)
        disparity = self._cityscapes("disparity_sequence", stem, "disparity.png")
        return StoredFrame(
            stem,
            Source(self._own["img"].get(stem, image), read_image),
            truth=None if self.split == "test" else self._truth(stem, stem == key),
            right=Source(right, read_image),
            camera=camera,
            depth=disparity_as_depth(disparity, camera) if disparity.parents[1].is_dir() else None,
        )

    def _truth(self, stem: str, is_key: bool) -> Source[Runs]:
        """From the most finished form that exists."""
        folder = self.root / self.stored_split
        if self._annotations:
            absent = folder / "panoptic_video" / f"{stem}.png"
            path = self._own["panoptic_video"].get(stem, absent)
            if stem not in self._annotations:
                raise InputError(f"{path}: has no annotation in the ground truth's JSON")
            return segments_source(path, self._annotations[stem])
        if stem in self._own["panoptic_inst"]:
            return Source(self._own["panoptic_inst"][stem], _read_panoptic_inst)
        colours = folder / "cls" / f"{stem}_final_mask.png"
        instances = folder / "inst" / f"{stem}_original_image_instance_greyscale.png"
        if is_key:
            colours = self._cityscapes("gtFine", stem, "gtFine_color.png")
            instances = self._cityscapes("gtFine", stem, "gtFine_instanceIds.png")
        instances = self._own["inst"].get(stem, instances)
        return Source(
            self._own["cls"].get(stem, colours), partial(_read_raw, instances), (instances,)
        )
