"""Training on several data sets at once."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from torch.utils.data import Dataset

from mmgvps.datasets.video_dataset import VideoDataset
from mmgvps.errors import InputError
from mmgvps.parallel import default_workers, ordered_map
from mmgvps.registry import DATASETS


@DATASETS.register_module()
class Mixture(Dataset):
    """Data sets of the same classes, each repeated until it has about its share of the whole.

    Args:
        rare: A frame with a thing class that less than this share of its data set's frames have
            comes more often, by the root of that ratio (Gupta et al., 2019). It reads all labels.
    """

    def __init__(
        self, datasets: Sequence[Mapping[str, Any]], shares: Sequence[float], rare: float = 0.0
    ) -> None:
        if len(shares) != len(datasets) or min(shares, default=0) <= 0:
            raise InputError(f"{len(datasets)} data sets need as many shares above 0, not {shares}")
        self.datasets = [DATASETS.build(dict(dataset)) for dataset in datasets]
        self.metainfo = self.datasets[0].metainfo
        rows = [_repeated(each, rare) if rare else [*range(len(each))] for each in self.datasets]
        whole = max(len(each) / share for each, share in zip(rows, shares, strict=True))
        self.items = [
            (dataset, index)
            for dataset, each, share in zip(self.datasets, rows, shares, strict=True)
            for index in each * round(whole * share / len(each))
        ]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Any:
        dataset, own = self.items[index]
        return dataset[own]


def _repeated(dataset: VideoDataset, rare: float) -> list[int]:
    def kinds_in(item: dict[str, Any]) -> set[int]:
        return {thing.class_id for thing in item["frame"].truth().objects()}

    shown = list(ordered_map(kinds_in, dataset.items, default_workers()))
    frames = Counter(kind for kinds in shown for kind in kinds)
    ratios = [max([1, *(rare * len(shown) / frames[kind] for kind in kinds)]) for kinds in shown]
    counts = np.diff(np.sqrt(ratios).cumsum().round(), prepend=0)
    return np.repeat(np.arange(len(shown)), counts.astype(int)).tolist()
