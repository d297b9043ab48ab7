"""The synthetic street as a data set, rendered as it is read."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from mmgvps.datasets.readers.base import Reader
from mmgvps.datasets.synthetic.render import View, street_camera
from mmgvps.datasets.synthetic.scene import Scene, make_scene
from mmgvps.errors import InputError
from mmgvps.structures.flow import Direction, Flow
from mmgvps.structures.panoptic import Runs
from mmgvps.structures.video import Source, StoredFrame, Video

SPLITS = ("train", "val", "test", "demo")  # no two share a scene


@lru_cache(maxsize=2048)
def _render(
    scene: Scene, time: float, size: tuple[int, int], right: bool
) -> tuple[np.ndarray, Runs]:
    view = View(scene, time, size, right)
    return view.image(), view.segments()


class SyntheticStreet(Reader):
    """Seeded stereo clips.

    Args:
        size: Height and width.
        exact: Offer the true depth and flow. Otherwise the pipeline estimates them from the images.
        direction: Of the true flow.
    """

    fps: float
    classes = "synthetic"
    protocol = "Synthetic street"

    def __init__(
        self,
        split: str = "val",
        clips: int = 8,
        frames: int = 6,
        fps: float = 10.0,
        size: tuple[int, int] = (192, 384),
        exact: bool = False,
        direction: Direction = "backward",
        seed: int = 0,
    ) -> None:
        super().__init__("synthetic", split)
        if split not in SPLITS:
            raise InputError(
                f"the synthetic street has the splits {', '.join(SPLITS)}, not {split!r}"
            )
        self.clips, self.frames, self.fps, self.size = clips, frames, fps, (size[0], size[1])
        self.exact, self.direction, self.seed = exact, direction, seed

    def videos(self) -> list[Video]:
        videos = []
        for clip in range(self.clips):
            scene = make_scene([self.seed, SPLITS.index(self.split), clip], self.frames / self.fps)
            videos.append(Video(f"{clip:04}", [self._frame(scene, i) for i in range(self.frames)]))
        return videos

    def _frame(self, scene: Scene, index: int) -> StoredFrame:
        def source(read: Callable[..., Any], *options: Any) -> Source:
            return Source(
                f"synthetic frame {index}", partial(read, scene, index / self.fps, *options)
            )

        return StoredFrame(
            f"{index:06}",
            image=source(self._image, False),
            right=source(self._image, True),
            truth=source(self._truth),
            camera=source(self._camera),
            depth=source(self._depth) if self.exact else None,
            flow=source(self._flow) if self.exact and index else None,
        )

    def _image(self, scene: Scene, time: float, right: bool, _name: str) -> np.ndarray:
        return _render(scene, time, self.size, right)[0].copy()

    def _truth(self, scene: Scene, time: float, _name: str) -> Runs:
        return _render(scene, time, self.size, False)[1]

    def _camera(self, *_: Any) -> Any:
        return street_camera(self.size)

    def _depth(self, scene: Scene, time: float, _name: str) -> np.ndarray:
        return View(scene, time, self.size).depth()

    def _flow(self, scene: Scene, time: float, _name: str) -> Flow:
        times = (time - 1 / self.fps, time)
        start, end = times if self.direction == "forward" else times[::-1]
        return Flow(View(scene, start, self.size).motion(end), self.direction)
