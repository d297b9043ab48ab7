"""Scoring and writing results, as mmengine metrics."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any

from mmengine.dist import all_gather_object, barrier, is_distributed, is_main_process
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from torch.distributed import new_group

from mmgvps.errors import InputError
from mmgvps.evaluation.overlap import Overlap
from mmgvps.evaluation.report import format_report, make_report
from mmgvps.evaluation.tally import Protocol, Tally, VideoCounts
from mmgvps.io.files import write_json
from mmgvps.io.output_folder import check_report_file
from mmgvps.io.results import WRITERS, FrameSegments, ResultWriter
from mmgvps.registry import METRICS
from mmgvps.structures.label_space import LabelSpace


@cache
def _patient_group() -> Any:
    """For gathering results. A rank with short videos, or none, waits as long as the longest takes,
    which may be far beyond NCCL's ten minutes. All ranks must first call this together."""
    return new_group(backend="gloo", timeout=timedelta(days=7)) if is_distributed() else None


@METRICS.register_module()
class VPQMetric(BaseMetric):
    """VPQ, PQ, SQ and RQ for all classes, things and stuff, with STQ, AQ and mIoU.

    The per-window and per-class scores are logged as a table.

    Args:
        windows: Replaces the window lengths of the data set's benchmark.
        json_file: Where to write the whole report.
    """

    default_prefix = ""

    def __init__(
        self,
        windows: Sequence[int] | None = None,
        json_file: str | None = None,
        prefix: str | None = None,
    ) -> None:
        super().__init__(prefix=prefix)
        self.windows, self.json_file = windows, json_file
        self.tally: Tally | None = None
        check_report_file(Path(json_file) if json_file else None, "per_window")
        self.group = _patient_group()

    def _protocol(self) -> Protocol:
        meta = self.dataset_meta
        space = LabelSpace.from_records(meta["categories"])
        windows = tuple(self.windows or meta["windows"])
        return Protocol(meta["protocol"], space, windows, meta["things_only"])

    def process(self, data_batch: Any, data_samples: Sequence[Mapping[str, Any]]) -> None:
        for sample in data_samples:
            if "truth" not in sample:
                continue
            if self.tally is None or self.tally.video != sample["video"]:
                self._finish_video()
                self.tally = Tally(sample["video"], self._protocol())
            prediction = sample["prediction"].map(self.tally.protocol.conform_prediction)
            self.tally.add(sample["frame_name"], Overlap.of(sample["truth"], prediction))

    def _finish_video(self) -> None:
        if self.tally is not None:
            self.results.append(self.tally.counts())
        self.tally = None

    def evaluate(self, size: int) -> dict[str, float]:
        # The base class would interleave the ranks' results and cut them to `size`.
        self._finish_video()
        ranks = all_gather_object(self.results, self.group)
        videos = [video for rank in ranks for video in rank]
        self.results.clear()
        prefix = f"{self.prefix}/" if self.prefix else ""
        return {prefix + name: value for name, value in self.compute_metrics(videos).items()}

    def compute_metrics(self, results: list[VideoCounts]) -> dict[str, float]:
        if not results:
            print_log("No frame has labels, so there are no scores.", logger="current")
            return {}
        report = make_report(results, self._protocol())
        if is_main_process():
            print_log("\n" + format_report(report), logger="current")
            if self.json_file:
                write_json(Path(self.json_file), report, indent=1)
        return {name: value for name, value in report.items() if isinstance(value, float)}


@METRICS.register_module()
class ResultFiles(BaseMetric):
    """Writes the predictions into `folder`, which must hold none yet, in a benchmark's format."""

    default_prefix = ""

    def __init__(self, folder: str, format: str = "step") -> None:
        super().__init__()
        if format not in WRITERS:
            raise InputError(f"the format is one of {', '.join(WRITERS)}, not {format!r}")
        self.folder, self.kind = Path(folder), WRITERS[format]
        self.writer: ResultWriter | None = None
        for name in self.kind.outputs("video"):
            if (earlier := self.folder / Path(name).parts[0]).exists():
                raise InputError(f"{earlier}: exists already; choose another folder")
        self.group = _patient_group()
        barrier()  # no process may write before all have checked

    def _writer(self) -> ResultWriter:
        if self.writer is None:
            space = LabelSpace.from_records(self.dataset_meta["categories"])
            self.writer = self.kind(self.folder, space)
        return self.writer

    def process(self, data_batch: Any, data_samples: Sequence[Mapping[str, Any]]) -> None:
        for s in data_samples:
            things = s["pred_instances"]
            scores = dict(
                zip(things["instances_id"].tolist(), things["scores"].tolist(), strict=True)
            )
            place = (s["video"], s["frame_name"], s["position"])
            self._writer().write(
                FrameSegments(*place, s["prediction"], scores, Path(s["img_path"]).name)
            )

    def evaluate(self, size: int) -> dict[str, float]:
        ranks = all_gather_object(self._writer().entries, self.group)
        return self.compute_metrics([entry for rank in ranks for entry in rank])

    def compute_metrics(self, results: list[dict[str, Any]]) -> dict[str, float]:
        if is_main_process():
            self._writer().finish(results)
        return {}
