"""What must hold between a model and its data before a run starts."""

from typing import Any

from mmgvps.datasets.mixture import Mixture
from mmgvps.datasets.video_dataset import VideoDataset
from mmgvps.errors import InputError
from mmgvps.structures.label_space import LabelSpace


def check_training_data(dataset: Any, space: LabelSpace | None) -> None:
    for part in dataset.datasets if isinstance(dataset, Mixture) else ():
        check_training_data(part, space)
    metainfo = dataset.metainfo
    stated = "categories" in metainfo and LabelSpace.from_records(metainfo["categories"])
    if stated and space and stated != space:
        raise InputError(f"the model has {space}, but the training data has {stated}")
    if isinstance(dataset, VideoDataset):
        dataset.require_instances()


def check_test_data(dataset: Any, space: LabelSpace | None, scored: bool) -> None:
    """The label spaces may differ in what is a thing, but an id must mean the same in both."""
    metainfo = dataset.metainfo
    if space and "categories" in metainfo:
        data = LabelSpace.from_records(metainfo["categories"])
        names = {c.id: c.name for c in data.categories if c.is_thing or not metainfo["things_only"]}
        if any(names.get(c.id, c.name) != c.name for c in space.categories):
            raise InputError(f"the model has {space}, but the test data has {data}")
    if scored and isinstance(dataset, VideoDataset):
        dataset.require_labels()
