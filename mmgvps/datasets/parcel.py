"""A batch in one piece, for its way from a loader process to a GPU."""

import io
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from mmengine.dataset import pseudo_collate
from torch import Tensor

from mmgvps.registry import FUNCTIONS

ALIGNMENT = 64  # bytes


@dataclass
class Parcel:
    """Not a mapping, since the loader would then pin each value by itself."""

    header: bytes  # the pickled batch without its arrays
    spans: list[slice]  # of each array in the `content`
    content: Tensor  # uint8

    def pin_memory(self) -> "Parcel":
        return Parcel(self.header, self.spans, self.content.pin_memory())

    def open(self) -> dict[str, Any]:
        content = self.content.numpy()
        return pickle.loads(self.header, buffers=[content[span].data for span in self.spans])


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        return (torch.from_numpy, (value.numpy(),)) if isinstance(value, Tensor) else NotImplemented


@FUNCTIONS.register_module()
def parcel_collate(samples: Sequence[Any]) -> Parcel:
    """`pseudo_collate` in one shared block, where torch would make and pass one for each tensor."""
    header, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
    _Pickler(header, 5, buffer_callback=buffers.append).dump(pseudo_collate(samples))
    arrays = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
    keys, size = [(array.ctypes.data, len(array)) for array in arrays], 0
    spans: dict[tuple[int, int], slice] = {}  # an image that occurs twice travels once
    for key in dict.fromkeys(keys):
        spans[key] = slice(size, size + key[1])
        size += -(-key[1] // ALIGNMENT) * ALIGNMENT
    content = torch.empty(0, dtype=torch.uint8).set_(torch.UntypedStorage._new_shared(size))
    for key, array in dict(zip(keys, arrays, strict=True)).items():
        content.numpy()[spans[key]] = array
    return Parcel(header.getvalue(), [spans[key] for key in keys], content)
