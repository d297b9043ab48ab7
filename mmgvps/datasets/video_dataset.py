"""The one data set class."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine.dataset import Compose
from torch.utils.data import Dataset

from mmgvps.datasets.cache import DEFAULT_FOLDER, Cache
from mmgvps.datasets.loading import LoadClip
from mmgvps.datasets.readers.base import Reader
from mmgvps.errors import InputError
from mmgvps.io.files import require_files
from mmgvps.registry import DATASETS, TASK_UTILS
from mmgvps.structures.video import Video


@DATASETS.register_module()
class VideoDataset(Dataset):
    """Yields each frame, together with the frame before it, through a pipeline.

    Args:
        reader: Config of the reader for the layout on disk.
        test_mode: Yield every frame, so that tracks carry over unlabelled ones. Otherwise yield
            the labelled frames alone.
        cache: The folder that `mmgvps prepare` filled. The default is used where it exists.
    """

    def __init__(
        self,
        reader: Mapping[str, Any],
        pipeline: Sequence[Mapping[str, Any]],
        test_mode: bool = False,
        cache: str | None = None,
    ) -> None:
        self.reader: Reader = TASK_UTILS.build(dict(reader))
        self.pipeline = Compose(pipeline)
        self.cache = Cache(Path(cache) if cache else self.reader.root / DEFAULT_FOLDER)
        if cache and self.cache.manifest is None:
            raise InputError(f"{cache}: is not a cache; run mmgvps prepare")
        split = self.reader.stored_split
        videos = [
            Video(
                video.name, [self.cache.attach(split, video.name, *pair) for pair in video.pairs()]
            )
            for video in self.reader.videos()
        ]
        self.items: list[dict[str, Any]] = [
            {"video": video.name, "position": i, "previous": previous, "frame": frame}
            for video in videos
            for i, (previous, frame) in enumerate(video.pairs())
            if test_mode or frame.truth
        ]
        if not (test_mode and self.items):
            self.require_labels()
        require_files(self._files())

    def require_labels(self) -> None:
        if not any(item["frame"].truth for item in self.items):
            raise InputError(f"{self.reader.root}: split {self.reader.split!r} has no labels")

    def require_instances(self) -> None:
        """Refuse labels whose things are all crowds. It reads only up to the first instance."""
        space, crowded = self.reader.label_space, None
        for item in self.items if space.num_things else ():
            if source := item["frame"].truth:
                segments = source().values
                if space.is_instance(segments).any():
                    return
                crowded = crowded or (source.path if space.is_thing(segments).any() else None)
        if crowded:
            raise InputError(
                f"{crowded}: its things have no track, nor has any in split {self.reader.split!r}, "
                "so all are crowds and no object could be learnt. Give each object a track in G "
                "and B or, for masks of class ids, set isthing to 0 for every class"
            )

    def _files(self) -> Iterator[Path]:
        for loader in self.pipeline.transforms:
            if isinstance(loader, LoadClip):
                for item in self.items:
                    for source in loader.sources(item["previous"], item["frame"]).values():
                        yield from source.files

    @property
    def metainfo(self) -> dict[str, Any]:
        space = self.reader.label_space
        names = tuple(category.name for category in space.categories)
        return {
            "classes": names,
            "thing_classes": names[: space.num_things],
            "stuff_classes": names[space.num_things :],
            "palette": [category.colour for category in space.categories],
            "categories": space.to_records(),
            "protocol": self.reader.protocol,
            "windows": self.reader.windows,
            "things_only": self.reader.things_only,
            "depth_stats": (self.cache.manifest or {}).get("depth_stats"),
        }

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> dict[str, Any]:
        clip: dict[str, Any] = {"label_space": self.reader.label_space, "img_id": index}
        clip |= self.items[index]
        if fps := self.reader.fps:
            clip |= {"time": clip["position"] / fps, "elapsed": 1 / fps}
        return self.pipeline(clip)
