"""KITTI-MOTS, for scoring."""

from pathlib import Path

from mmgvps.datasets.readers.base import first_existing
from mmgvps.datasets.readers.step import KittiStep
from mmgvps.errors import InputError
from mmgvps.io.classes import NAMED
from mmgvps.io.files import files_by_stem
from mmgvps.io.mots import BACKGROUND, MotsText, read_mots_png
from mmgvps.structures.video import StoredFrame, Video

VAL = {f"{number:04}" for number in (2, 6, 7, 8, 10, 13, 14, 16, 18)}


class KittiMots(KittiStep):
    """Cars and pedestrians, with Cityscapes' ids. A prediction on the background is false.

    The root holds a text file or a folder of instance PNGs per video, all of which are scored. Or
    it holds the download's `instances_txt` or `instances`, from which the split is taken. Or it has
    the STEP layout, with the PNGs in `mots_instances/SPLIT`.
    """

    protocol = "KITTI-MOTS"
    classes = (
        *(record for record in NAMED["kitti-step"].to_records() if record["isthing"]),
        {"id": BACKGROUND, "name": "background", "isthing": 0},
    )
    things_only = True
    label_folders = ("mots_instances",)
    read_labels = staticmethod(read_mots_png)

    def _folders(self) -> tuple[Path, Path, Path, Path]:
        left, right, labels, calibrations = super()._folders()
        return left, right, first_existing(self.root / "instances", labels), calibrations

    def videos(self) -> list[Video]:
        downloaded = any((self.root / name).is_dir() for name in ("instances", "instances_txt"))
        in_layout = any((self.root / name).is_dir() for name in self.label_folders)
        if self.split not in ("train", "val") and (downloaded or not in_layout):
            raise InputError(f"KITTI-MOTS has labels for train and val, not for {self.split!r}")
        texts = files_by_stem(first_existing(self.root / "instances_txt", self.root), [".txt"])
        if texts and not (self.root / "instances").is_dir():
            videos = [_text_video(name, MotsText(path)) for name, path in texts.items()]
        else:
            videos = super().videos()
        return [v for v in videos if not downloaded or (v.name in VAL) == (self.split == "val")]


def _text_video(name: str, text: MotsText) -> Video:
    numbers = range(max(text.objects, default=-1) + 1)
    return Video(name, [StoredFrame(f"{n:06}", truth=text.source(n, (1, 1))) for n in numbers])
