"""Training on several data sets at once."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch.utils.data import Dataset

from mmgvps.errors import InputError
from mmgvps.registry import DATASETS


@DATASETS.register_module()
class Mixture(Dataset):
    """Data sets of the same classes, each repeated until it has about its share of the whole."""

    def __init__(self, datasets: Sequence[Mapping[str, Any]], shares: Sequence[float]) -> None:
        if len(shares) != len(datasets) or min(shares, default=0) <= 0:
            raise InputError(f"{len(datasets)} data sets need as many shares above 0, not {shares}")
        self.datasets = [DATASETS.build(dict(dataset)) for dataset in datasets]
        self.metainfo = self.datasets[0].metainfo
        whole = max(len(each) / share for each, share in zip(self.datasets, shares, strict=True))
        self.items = [
            (dataset, index)
            for dataset, share in zip(self.datasets, shares, strict=True)
            for index in [*range(len(dataset))] * round(whole * share / len(dataset))
        ]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Any:
        dataset, own = self.items[index]
        return dataset[own]
