"""One's own data as COCO panoptic JSON."""

from collections import defaultdict
from pathlib import Path

from mmgvps.datasets.readers.base import Reader, first_existing
from mmgvps.errors import InputError
from mmgvps.io.coco import read_panoptic_json, segments_source
from mmgvps.io.files import blaming, entries, natural_key, some
from mmgvps.io.images import read_image
from mmgvps.structures.video import Frame, Source, Video


class CocoPanoptic(Reader):
    """`annotations/panoptic_SPLIT.json`, PNGs in `annotations/panoptic_SPLIT/`, images in `SPLIT/`.

    Images with one `video_id` form a video, ordered by `frame_id` or else by name, in which a
    segment id names one object. Any other image is a still.
    """

    protocol = "COCO panoptic"

    def own_classes(self) -> Path:
        path = self.root / "annotations" / f"panoptic_{self.split}.json"
        if not path.is_file():
            raise InputError(
                f"{path}: no such file, only {some(p.name for p in entries(path.parent))}"
            )
        return path

    def videos(self) -> list[Video]:
        path = self.own_classes()
        content = read_panoptic_json(path)
        videos: dict[str, dict[str, Frame]] = defaultdict(dict)
        folder = first_existing(self.root / self.split, self.root / "images" / self.split)
        with blaming(path, KeyError, TypeError):
            annotations = {a["image_id"]: a for a in content.get("annotations", [])}
            images = sorted(content["images"], key=lambda image: natural_key(image["file_name"]))
            for image in sorted(images, key=lambda image: image.get("frame_id", 0)):
                file = Path(image["file_name"])
                video = str(image.get("video_id", "_".join(file.with_suffix("").parts)))
                # The name becomes a folder of the cache and of the results.
                if Path(video).name != video or video.startswith(".") or not video:
                    raise InputError(f"{video!r} cannot name a video")
                if file.stem in videos[video]:
                    raise InputError(f"video {video} has two frames named {file.stem}")
                truth = None
                if entry := annotations.get(image["id"]):
                    truth = segments_source(path.with_suffix("") / entry["file_name"], entry)
                pixels = Source(folder / file, read_image)
                videos[video][file.stem] = Frame(file.stem, pixels, truth)
        return [
            Video(name, list(videos[name].values())) for name in sorted(videos, key=natural_key)
        ]
