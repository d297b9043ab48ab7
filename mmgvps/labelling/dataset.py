"""The folder that `mmgvps label` fills."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmgvps.datasets.readers.step import MODEL_LABELLED
from mmgvps.errors import InputError
from mmgvps.io.classes import load_classes
from mmgvps.io.coco_instances import describe_frame, instances_file
from mmgvps.io.files import blaming, files_by_stem, read_json, subfolders, write_bytes, write_json
from mmgvps.io.frame_order import in_time_order
from mmgvps.io.images import IMAGE_SUFFIXES, read_image, read_pixels
from mmgvps.io.label_maps import read_step, write_step
from mmgvps.io.mots import mot_lines
from mmgvps.structures.label_space import Category, LabelSpace
from mmgvps.structures.panoptic import Runs
from mmgvps.structures.video import Source, StoredFrame
from mmgvps.visualization.contact_sheet import contact_sheet

FORMAT = 1
CLASSES = "classes.json"
QUALITY = 95  # of the JPEGs that a video file's frames become


def _stored_classes(root: Path) -> tuple[Category, ...]:
    return load_classes(root / CLASSES).categories if (root / CLASSES).is_file() else ()


def with_stored_things(space: LabelSpace, root: Path) -> LabelSpace:
    """With the things that the boxes of earlier runs have added to the data set at `root`."""
    added = tuple(c for c in _stored_classes(root) if c.is_thing and c.id not in space.ids)
    return LabelSpace.from_records(space.to_records() + LabelSpace(added).to_records())


class LabelledSet:
    """A split in the STEP layout. A frame's labels are written last, and never replaced."""

    def __init__(self, root: Path, split: str, space: LabelSpace) -> None:
        self.root, self.split, self.space = root, split, space
        self.manifest: dict[str, Any] = {"format": FORMAT, "labels": "model-labelled"}
        self.manifest |= {"teachers": [], "exports": {}}
        if (path := root / MODEL_LABELLED).is_file():
            with blaming(path, KeyError, TypeError):
                self.manifest |= read_json(path)
                if (version := self.manifest["format"]) > FORMAT:
                    raise InputError(f"has format {version}, which needs a newer mmgvps")
        known = _stored_classes(root)
        added = set(space.categories) - set(known or space.categories)
        if not set(known) <= set(space.categories) or not all(c.is_thing for c in added):
            raise InputError(
                f"{root / CLASSES}: has {LabelSpace(known)}, but these labels have {space}; "
                "change --out"
            )

    def open(self, teacher: list[dict[str, str]]) -> None:
        """Record the classes, and the models that are about to add labels."""
        if teacher not in self.manifest["teachers"]:
            self.manifest["teachers"].append(teacher)
        write_json(self.root / MODEL_LABELLED, self.manifest, indent=1)
        if _stored_classes(self.root) != self.space.categories:
            write_json(self.root / CLASSES, self.space.to_records())

    def folders(self, video: str) -> list[str]:
        return [f"{kind}/{self.split}/{video}" for kind in ("images", "panoptic_maps")]

    def labels(self, video: str, frame: str) -> Path:
        return self.root / self.folders(video)[1] / f"{frame}.png"

    def images(self, video: str) -> dict[str, Path]:
        folder = self.root / self.folders(video)[0]
        return files_by_stem(folder, IMAGE_SUFFIXES) if folder.is_dir() else {}

    def check_same(self, frame: StoredFrame, stored: Path) -> None:
        """Refuse to take another image of the same name for the one that is there."""
        assert frame.image
        if any(path.read_bytes() == stored.read_bytes() for path in frame.image.files):
            return
        new, old = frame.image(), read_image(stored)
        if new.shape != old.shape or cv2.absdiff(new, old).mean() > 6:
            raise InputError(
                f"{stored}: is another image than {frame.image.path}; rename the input, change "
                "--out or pass --overwrite"
            )

    def add_image(self, video: str, frame: StoredFrame, image: np.ndarray) -> None:
        """An 8-bit file is copied as it is."""
        assert frame.image
        (file,) = frame.image.files or (None,)
        if file and read_pixels(file).dtype == np.uint8:
            suffix, content = file.suffix, file.read_bytes()
        else:
            suffix, options = (
                (".png", []) if file else (".jpg", [cv2.IMWRITE_JPEG_QUALITY, QUALITY])
            )
            content = cv2.imencode(suffix, image, options)[1].tobytes()
        write_bytes(self.root / self.folders(video)[0] / f"{frame.name}{suffix}", content)

    def add_labels(self, video: str, frame: str, segments: Runs) -> None:
        write_step(self.labels(video, frame), segments)

    def _frames(self) -> list[tuple[str, StoredFrame]]:
        """Those that have labels. Other processes may be adding more meanwhile."""
        frames = []
        for folder in subfolders(self.root / "panoptic_maps" / self.split):
            labels, images = files_by_stem(folder, [".png"]), self.images(folder.name)
            for name in in_time_order(labels.keys() & images.keys()):
                sources = Source(images[name], read_image), Source(labels[name], read_step)
                frames.append((folder.name, StoredFrame(name, *sources)))
        return frames

    def draw_sheet(self) -> Path:
        path = self.root / f"contact_sheet_{self.split}.jpg"
        write_bytes(path, cv2.imencode(".jpg", contact_sheet(self._frames(), self.space))[1].data)
        return path

    def export_name(self, kind: str, video: str) -> str:
        coco = f"annotations/instances_{self.split}.json"
        return coco if kind == "coco" else f"mot/{self.split}/{video}.txt"

    def is_ours(self, name: str) -> bool:
        """Whether a file of that name is absent, or is an export that nobody has edited."""
        path = self.root / name
        return not path.exists() or self.manifest["exports"].get(name) == _digest(path.read_bytes())

    def export(self, kind: str, indices: Mapping[str, Mapping[str, int]]) -> None:
        """COCO instances of the whole split, or MOT text of the videos in `indices`."""
        texts: dict[str, str] = {}
        records = []
        for video, frame in self._frames():
            assert frame.truth and frame.image
            if kind == "coco":
                file = Path(frame.image.path).relative_to(self.root / "images" / self.split)
                records.append({"file_name": file.as_posix()} | describe_frame(frame.truth(), {}))
            elif frame.name in indices.get(video, ()):
                lines = "".join(mot_lines(indices[video][frame.name], frame.truth(), {}))
                name = self.export_name(kind, video)
                texts[name] = texts.get(name, "") + lines
        if kind == "coco":
            texts[self.export_name(kind, "")] = json.dumps(instances_file(records, self.space))
        for name, text in texts.items():
            write_bytes(self.root / name, text.encode())
            self.manifest["exports"][name] = _digest(text.encode())
        write_json(self.root / MODEL_LABELLED, self.manifest, indent=1)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
