"""What every reader offers."""

from abc import ABC, abstractmethod
from pathlib import Path

from mmgvps.io.classes import Classes, load_classes
from mmgvps.structures.video import Video


class Reader(ABC):
    """Lists the videos of one split of a data set, and states how its benchmark is scored.

    Args:
        classes: Replaces the data set's own label space.
    """

    protocol: str  # the benchmark's name in reports
    classes: Classes
    windows: tuple[int, ...] = (1, 2, 3, 4)  # VPQ's window lengths, in labelled frames
    fps: float | None = None  # of the frames that it lists
    things_only = False  # all else is one background class, which is not scored

    def __init__(
        self, root: str | Path, split: str = "val", classes: Classes | None = None
    ) -> None:
        self.root, self.split = Path(root), split
        self.label_space = load_classes(classes or self.own_classes())

    def own_classes(self) -> Classes:
        return self.classes

    @property
    def stored_split(self) -> str:
        """The split on disk, of which this one may be a part."""
        return self.split

    @abstractmethod
    def videos(self) -> list[Video]:
        """The index. A file that it names may be absent; whoever needs the file checks."""


def first_existing(*paths: Path) -> Path:
    """The first path that exists or, so that an error can name it, the first of all."""
    return next((path for path in paths if path.exists()), paths[0])
