"""The order in which frames are tested."""

from collections.abc import Iterator
from itertools import groupby

from mmengine.dist import get_dist_info
from torch.utils.data import Sampler

from mmgvps.datasets.video_dataset import VideoDataset
from mmgvps.registry import DATA_SAMPLERS


def share_videos(lengths: list[int], processes: int) -> list[list[int]]:
    """The video numbers of each process: the longest video left goes to the least busy one."""
    shares: list[list[int]] = [[] for _ in range(processes)]
    loads = [0] * processes
    for video in sorted(range(len(lengths)), key=lambda v: -lengths[v]):
        idlest = loads.index(min(loads))
        shares[idlest].append(video)
        loads[idlest] += lengths[video]
    return [sorted(share) for share in shares]


@DATA_SAMPLERS.register_module()
class VideoSampler(Sampler):
    """Whole videos in time order, balanced over the processes by frame count."""

    def __init__(self, dataset: VideoDataset, seed: int | None = None) -> None:
        rank, processes = get_dist_info()
        groups = groupby(range(len(dataset)), key=lambda i: dataset.items[i]["video"])
        videos = [list(frames) for _, frames in groups]
        share = share_videos([len(frames) for frames in videos], processes)[rank]
        self.indices = [index for video in share for index in videos[video]]

    def __iter__(self) -> Iterator[int]:
        return iter(self.indices)

    def __len__(self) -> int:
        return len(self.indices)
