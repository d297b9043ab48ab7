"""One's own data as COCO panoptic JSON, and what the COCO layouts share."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from mmgvps.datasets.readers.base import Reader, first_existing
from mmgvps.errors import InputError
from mmgvps.io.coco import read_panoptic_json, segments_source
from mmgvps.io.files import blaming, entries, natural_key, some
from mmgvps.io.frame_order import in_time_order
from mmgvps.io.images import read_image
from mmgvps.structures.video import Source, StoredFrame, Video


def annotation_file(root: Path, kind: str, split: str) -> Path:
    """CVAT calls its subsets Train and Validation."""
    found = {path.name.casefold(): path for path in entries(root / "annotations")}
    for name in (split, *["validation", "valid"] * (split == "val")):
        if path := found.get(f"{kind}_{name}.json".casefold()):
            return path
    names = some(path.name for path in found.values())
    raise InputError(f"{root / 'annotations' / f'{kind}_{split}.json'}: no such file, only {names}")


def image_folder(annotations: Path) -> Path:
    root, split = annotations.parents[1], annotations.stem.partition("_")[2]
    return first_existing(root / split, root / "images" / split, root / "images")


def videos_of(frames: Iterable[tuple[str, int | None, StoredFrame]]) -> list[Video]:
    """From each frame's video and, if the file gives one, its number."""
    videos: dict[str, dict[str, tuple[int, StoredFrame]]] = defaultdict(dict)
    for video, number, frame in frames:
        # The name becomes a folder of the cache and of the results.
        if Path(video).name != video or video.startswith(".") or not video:
            raise InputError(f"{video!r} cannot name a video")
        if frame.name in videos[video]:
            raise InputError(f"video {video} has two frames named {frame.name}")
        videos[video][frame.name] = (number or 0, frame)
    ordered = []
    for name in sorted(videos, key=natural_key):
        rows = [videos[name][stem] for stem in in_time_order(videos[name])]
        ordered.append(Video(name, [frame for _, frame in sorted(rows, key=lambda row: row[0])]))
    return ordered


class CocoPanoptic(Reader):
    """`annotations/panoptic_SPLIT.json`, with its PNGs in `annotations/panoptic_SPLIT/`.

    Images are in `SPLIT/`, `images/SPLIT/` or `images/`. Those with one `video_id` form a video,
    ordered by `frame_id` or else by name, in which a segment id names one object. Any other image
    is a still.
    """

    protocol = "COCO panoptic"

    def own_classes(self) -> Path:
        return annotation_file(self.root, "panoptic", self.split)

    def videos(self) -> list[Video]:
        path = self.own_classes()
        content, folder, frames = read_panoptic_json(path), image_folder(path), []
        with blaming(path, KeyError, TypeError):
            annotations = {a["image_id"]: a for a in content.get("annotations", [])}
            for image in content["images"]:
                file = Path(image["file_name"])
                video = str(image.get("video_id", "_".join(file.with_suffix("").parts)))
                truth = None
                if entry := annotations.get(image["id"]):
                    truth = segments_source(path.with_suffix("") / entry["file_name"], entry)
                frame = StoredFrame(file.stem, Source(folder / file, read_image), truth)
                frames.append((video, image.get("frame_id"), frame))
            return videos_of(frames)
