"""The STEP layout: KITTI-STEP, MOTChallenge-STEP and one's own data."""

from collections.abc import Callable
from pathlib import Path

from mmgvps.datasets.readers.base import Reader, first_existing
from mmgvps.errors import InputError
from mmgvps.io.calibration import read_camera
from mmgvps.io.classes import Classes
from mmgvps.io.files import blaming, files_by_stem, natural_key, subfolders
from mmgvps.io.frame_order import in_time_order
from mmgvps.io.images import IMAGE_SUFFIXES, read_image
from mmgvps.io.label_maps import read_step
from mmgvps.structures.panoptic import Runs
from mmgvps.structures.video import Source, StoredFrame, Video

MODEL_LABELLED = "model_labelled.json"  # in a data set that `mmgvps label` wrote


class KittiStep(Reader):
    """`images/SPLIT/VIDEO/FRAME.*` and `panoptic_maps/SPLIT/VIDEO/FRAME.png`.

    Stereo needs `images_right/SPLIT/VIDEO/FRAME.*` and `calib/VIDEO.txt` or `.json`. KITTI's own
    `training/{image_02,image_03,calib}` serve in their place. For scoring, the root may also be the
    folder of the videos' label folders.
    """

    protocol = "KITTI-STEP"
    fps = 10.0
    classes: Classes = "kitti-step"
    label_folders: tuple[str, ...] = ("panoptic_maps", "kitti-step/panoptic_maps")
    read_labels: Callable[[Path], Runs] = staticmethod(read_step)

    def __init__(
        self, root: str | Path, split: str = "val", classes: Classes | None = None
    ) -> None:
        if Path(root, MODEL_LABELLED).is_file():
            self.protocol, self.classes = "Model-labelled STEP", Path(root, "classes.json")
        super().__init__(root, split, classes)

    def _folders(self) -> tuple[Path, Path, Path, Path]:
        """Of the left views, the right views, the labels and the calibrations."""
        root, split = self.root, self.stored_split
        kitti = root / ("testing" if split == "test" else "training")
        labels = first_existing(*(root / name for name in self.label_folders))
        if not any(path.exists() for path in (labels, root / "images", kitti)):
            labels = root / split if (root / split).is_dir() else root
            return root / "images", root / "images_right", labels, root / "calib"
        return (
            first_existing(root / "images" / split, kitti / "image_02"),
            first_existing(root / "images_right" / split, kitti / "image_03"),
            labels / split,
            first_existing(root / "calib" / split, kitti / "calib", root / "calib"),
        )

    def _names(self, left: Path, labels: Path) -> set[str]:
        names = {folder.name for folder in subfolders(labels)} if labels.is_dir() else set()
        if left.name == "image_02" and self.split != "test":  # holds both labelled splits
            return names or {folder.name for folder in subfolders(labels)}
        if left.is_dir() or not names:
            names |= {folder.name for folder in subfolders(left)}
        return names

    def videos(self) -> list[Video]:
        left, right, labels, calibrations = self._folders()
        return [
            self._video(name, left / name, right / name, labels / name, calibrations)
            for name in sorted(self._names(left, labels), key=natural_key)
        ]

    def _video(self, name: str, left: Path, right: Path, labels: Path, calibrations: Path) -> Video:
        left = first_existing(left / "img1", left) if left.is_dir() else left  # as MOTChallenge has
        lefts, rights, truths = (
            files_by_stem(folder, IMAGE_SUFFIXES) if folder.is_dir() else {}
            for folder in (left, right, labels)
        )
        if not lefts and not truths:
            raise InputError(f"{labels if labels.is_dir() else left}: holds no images")
        calibration = first_existing(calibrations / f"{name}.txt", calibrations / f"{name}.json")
        frames = []
        with blaming(left):
            stems = in_time_order(lefts.keys() | truths.keys())
        for stem in stems:
            image = lefts.get(stem) or left / f"{stem}.png"
            partner = Source(rights.get(stem) or right / image.name, read_image)
            frames.append(
                StoredFrame(
                    stem,
                    Source(image, read_image),
                    truth=Source(truths[stem], self.read_labels) if stem in truths else None,
                    right=partner if right.parent.is_dir() else None,
                    camera=Source(calibration, read_camera),
                )
            )
        return Video(name, frames)


class MotChallengeStep(KittiStep):
    """The download has two videos under `train`. As in deeplab2, 0009 trains and 0002 validates."""

    protocol = "MOTChallenge-STEP"
    fps = 30.0
    classes = "motchallenge-step"
    label_folders = ("panoptic_maps", "motchallenge-step/panoptic_maps")

    @property
    def _shares_train(self) -> bool:
        labels = first_existing(*(self.root / name for name in self.label_folders))
        return self.split in ("train", "val") and labels.is_dir() and not (labels / "val").is_dir()

    @property
    def stored_split(self) -> str:
        return "train" if self._shares_train else self.split

    def _names(self, left: Path, labels: Path) -> set[str]:
        if self._shares_train:
            return {"0002" if self.split == "val" else "0009"}
        return super()._names(left, labels)
