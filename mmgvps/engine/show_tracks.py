"""Pictures of the predictions during validation and testing."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mmengine.dist import barrier
from mmengine.hooks import Hook

from mmgvps.errors import InputError
from mmgvps.io.images import write_png
from mmgvps.registry import HOOKS
from mmgvps.structures.label_space import LabelSpace
from mmgvps.visualization.overlay import draw_segments


@HOOKS.register_module()
class ShowTracks(Hook):
    """Draws the truth, where there is one, and to its right the prediction.

    Args:
        folder: Gets `VIDEO/FRAME.png`. Without one, the pictures go to the visual back ends.
        interval: Draw every n-th frame.
    """

    def __init__(self, folder: str | None = None, interval: int = 1) -> None:
        self.folder, self.interval = folder, interval

    def before_train(self, runner: Any) -> None:
        if not runner._resume and runner._val_loop is not None:
            self._claim(runner.val_dataloader)

    def before_test(self, runner: Any) -> None:
        self._claim(runner.test_dataloader)

    def _claim(self, loader: Any) -> None:
        for video in {item["video"] for item in loader.dataset.items} if self.folder else ():
            if (earlier := Path(self.folder or "", video)).exists():
                raise InputError(f"{earlier}: exists already; choose another folder for pictures")
        barrier()  # no process may write before all have checked

    def after_test_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        self._draw(runner, runner.test_dataloader, batch_idx, data_batch, outputs)

    def after_val_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        self._draw(runner, runner.val_dataloader, batch_idx, data_batch, outputs)

    def _draw(
        self, runner: Any, loader: Any, index: int, batch: Any, samples: Sequence[Any]
    ) -> None:
        if index % self.interval:
            return
        truth_space = LabelSpace.from_records(loader.dataset.metainfo["categories"])
        space = getattr(runner.model, "module", runner.model).label_space
        for pixels, sample in zip(batch["inputs"]["img"], samples, strict=True):
            image = cv2.resize(pixels.numpy(), sample.ori_shape[::-1])
            panels = [draw_segments(image, sample.prediction, space)]
            if "truth" in sample:
                panels.insert(0, draw_segments(image, sample.truth, truth_space))
            if self.folder:
                path = Path(self.folder, sample.video, f"{sample.frame_name}.png")
                write_png(path, np.hstack(panels))
            else:
                name = f"{sample.video}_{sample.frame_name}"
                step = runner.message_hub.get_info("iter", 0)
                runner.visualizer.add_image(name, np.hstack(panels)[..., ::-1].copy(), step)
