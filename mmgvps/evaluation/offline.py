"""Scoring result files against a data set, without torch."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from tqdm import tqdm

from mmgvps.datasets.readers.base import Reader
from mmgvps.errors import InputError
from mmgvps.evaluation.overlap import Overlap
from mmgvps.evaluation.predictions import find_predictions
from mmgvps.evaluation.report import Report, make_report
from mmgvps.evaluation.tally import Protocol, Tally
from mmgvps.io.files import blaming, require_files
from mmgvps.io.images import check_same_size
from mmgvps.parallel import default_workers, ordered_map
from mmgvps.structures.panoptic import Runs
from mmgvps.structures.video import Source

Labelled = tuple[str, str, Source[Runs]]  # video, frame and truth


def evaluate(reader: Reader, folder: Path, windows: Sequence[int] | None = None) -> Report:
    """Score every labelled frame. Threads read the files and reduce them to overlap tables."""
    videos = reader.videos()
    labelled = [
        (v.name, frame.name, frame.truth) for v in videos for frame in v.frames if frame.truth
    ]
    if not labelled:
        raise InputError(f"{reader.root}: split {reader.split!r} has no labels")
    require_files(path for _, _, truth in labelled for path in truth.files)
    predictions = find_predictions(folder, videos, reader.split, reader.things_only)
    protocol = Protocol(
        reader.protocol,
        reader.label_space,
        tuple(windows or reader.windows),
        reader.things_only,
        predictions.ids_name_tubes,
    )

    def compare(item: Labelled) -> tuple[str, str, Overlap]:
        video, frame, labels = item
        source = predictions.sources[video, frame]
        with blaming(labels.path):
            truth = labels().map(reader.label_space.conform)
        with blaming(source.path):
            prediction = source().map(protocol.conform_prediction)
        check_same_size(source.path, prediction.shape, truth.shape)
        return video, frame, Overlap.of(truth, prediction)

    tables = ordered_map(compare, labelled, min(default_workers(), 4))
    progress = tqdm(tables, "eval", len(labelled), leave=False, unit="frame", disable=None)
    counts = []
    for video, frames in groupby(progress, lambda row: row[0]):
        tally = Tally(video, protocol)
        for _, frame, table in frames:
            tally.add(frame, table)
        counts.append(tally.counts())
    return make_report(counts, protocol) | {"unlabelled_predictions": predictions.unlabelled}
