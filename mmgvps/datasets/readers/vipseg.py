"""VIPSeg."""

from pathlib import Path

import numpy as np

from mmgvps.datasets.readers.base import Reader, first_existing
from mmgvps.errors import InputError
from mmgvps.io.files import blaming, entries, files_by_stem, natural_key, some
from mmgvps.io.images import IMAGE_SUFFIXES, read_image
from mmgvps.io.label_maps import read_integers
from mmgvps.structures.panoptic import VOID, Runs, segments_of
from mmgvps.structures.video import Source, StoredFrame, Video


def _read_mask(path: Path) -> Runs:
    """A value is 0 for void, class + 1 or, from 125, 100 * (class + 1) plus an index."""
    return read_integers(path).map(
        lambda v: segments_of(np.where(v > 0, np.where(v < 125, v, v // 100) - 1, VOID), v)
    )


class VipSeg(Reader):
    """`SPLIT.txt`, `panoVIPSeg_categories.json`, `panomasks`, and `images` or `imgs`.

    The benchmark is scored on the 720p copy, so `VIPSeg_720P` is read where the root has it.
    """

    protocol = "VIPSeg"
    windows = (1, 2, 4, 6, 8)

    def _find(self, *names: str) -> Path:
        homes = (self.root / "VIPSeg_720P", self.root)
        found = first_existing(*(home / name for home in homes for name in names))
        return found if found.exists() else self.root / names[0]

    def _file(self, name: str) -> Path:
        path = first_existing(self._find(name), self.root.resolve().parent / name)
        if not path.is_file():
            raise InputError(
                f"{self.root}: has no {name}, only {some(p.name for p in entries(self.root))}"
            )
        return path

    def own_classes(self) -> Path:
        return self._file("panoVIPSeg_categories.json")

    def videos(self) -> list[Video]:
        listing = self._file(f"{self.split}.txt")
        with blaming(listing):
            names = listing.read_text(encoding="utf-8-sig").split()
        return [self._video(name) for name in sorted(set(names))]

    def _video(self, name: str) -> Video:
        # The 720p copy may lack the test split, so each video is looked for by itself.
        folder = self._find(f"images/{name}", f"imgs/{name}")
        masks = (
            {} if self.split == "test" else files_by_stem(self._find("panomasks") / name, [".png"])
        )
        images = files_by_stem(folder, IMAGE_SUFFIXES) if folder.is_dir() or not masks else {}
        frames = [
            StoredFrame(
                stem,
                Source(images.get(stem) or folder / f"{stem}.jpg", read_image),
                truth=Source(masks[stem], _read_mask) if stem in masks else None,
            )
            for stem in sorted(images.keys() | masks.keys(), key=natural_key)
        ]
        return Video(name, frames)
