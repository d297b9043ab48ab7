"""Panoptic quality for mmdet's own models and data sets, without panopticapi."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmgvps.evaluation.metrics import VPQMetric
from mmgvps.evaluation.tally import Protocol
from mmgvps.hosts.labels import panoptic_codes
from mmgvps.io.classes import Classes, load_classes
from mmgvps.registry import METRICS


@METRICS.register_module()
class PQMetric(VPQMetric):
    """Scores `pred_panoptic_seg` against the masks and semantic map, loaded at the image's size."""

    def __init__(
        self, classes: Classes, json_file: str | None = None, prefix: str | None = None
    ) -> None:
        super().__init__(json_file=json_file, prefix=prefix)
        self.space = load_classes(classes)

    def _protocol(self) -> Protocol:
        return Protocol("Panoptic quality", self.space, (1,))

    def process(self, data_batch: Any, data_samples: Sequence[Mapping[str, Any]]) -> None:
        for sample in data_samples:
            name, codes = sample["img_path"], sample["pred_panoptic_seg"]["sem_seg"][0]
            truth = self.space.from_codes(panoptic_codes(sample, len(self.space)))
            still = {"truth": truth, "prediction": self.space.from_codes(codes.cpu().numpy())}
            super().process(None, [still | {"video": name, "frame_name": name}])

    def compute_metrics(self, results: list[Any]) -> dict[str, float]:
        # mmengine's sampler repeats images to give every process equally many.
        scores = super().compute_metrics(list({still.video: still for still in results}.values()))
        return {k: v for k, v in scores.items() if k.startswith(("PQ", "SQ", "RQ", "mIoU"))}
