"""One's own stills with masks of class ids, as mmseg lays them out."""

from pathlib import Path

from mmgvps.datasets.readers.base import Reader, first_existing
from mmgvps.io.files import files_by_stem
from mmgvps.io.images import IMAGE_SUFFIXES, read_image
from mmgvps.io.label_maps import read_class_ids
from mmgvps.structures.video import Source, StoredFrame, Video


class ClassMasks(Reader):
    """`images/SPLIT/NAME.*`, `annotations/SPLIT/NAME.png` and `classes.json`.

    The folders may also be `img_dir`, and `ann_dir`, `masks` or `labels`.
    """

    protocol = "Class masks"
    windows = (1,)

    def own_classes(self) -> Path:
        return self.root / "classes.json"

    def videos(self) -> list[Video]:
        left, right = (
            first_existing(*(self.root / name / self.split for name in names))
            for names in (("images", "img_dir"), ("annotations", "ann_dir", "masks", "labels"))
        )
        images = files_by_stem(left, IMAGE_SUFFIXES)
        masks = files_by_stem(right, [".png"]) if right.is_dir() else {}
        frames = (
            StoredFrame(
                stem,
                Source(images.get(stem) or left / f"{stem}.png", read_image),
                Source(masks[stem], read_class_ids) if stem in masks else None,
            )
            for stem in images | masks
        )
        return [Video(frame.name, [frame]) for frame in frames]
