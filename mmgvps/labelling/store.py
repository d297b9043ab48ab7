"""Features on disk, so that a training computes each once and its memory stays flat."""

import hashlib
import json
from pathlib import Path

import numpy as np
from safetensors.torch import load_file, save
from torch import Tensor

from mmgvps.io.files import write_bytes
from mmgvps.labelling.features import Encoder

FORMAT = 1


class FeatureStore:
    """A file is named after all that decides its content, so no stale one is ever read."""

    def __init__(self, encoder: Encoder, folder: Path) -> None:
        self.encoder, self.folder = encoder, folder

    def add(self, image: np.ndarray) -> Path:
        settings = json.dumps([FORMAT, self.encoder.names, image.shape]).encode()
        name = hashlib.sha256(settings + image.tobytes()).hexdigest()[:32]
        path = self.folder / f"{name}.safetensors"
        if not path.is_file():
            levels = (x.permute(0, 2, 3, 1).bfloat16().contiguous() for x in self.encoder(image))
            write_bytes(path, save({str(i): level for i, level in enumerate(levels)}))
        return path


def read_features(path: Path) -> list[Tensor]:
    return [level.permute(0, 3, 1, 2) for _, level in sorted(load_file(path).items())]
