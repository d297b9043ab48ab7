"""Making a published model fit for int8."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mmgvps.apis.inferencer import VPSInferencer
from mmgvps.checkpoints import files as checkpoints
from mmgvps.deploy import int8
from mmgvps.errors import InputError
from mmgvps.io.files import blaming
from mmgvps.io.images import read_image


def calibrate(path: Path, images: Sequence[Path]) -> float:
    """Add the ranges that these stills give to the safetensors file of a colour-only model.

    Returns the share of their pixels that have float32's class in int8.
    """
    vps, wanted = VPSInferencer(path, device="cpu", precision="float32"), list[np.ndarray]()

    def classes() -> Iterator[np.ndarray]:
        for image in images:
            vps.reset()
            with blaming(image):
                yield vps.step(read_image(image)).classes

    if not hasattr(vps.model, "network") or not int8.available(vps.model.data_preprocessor.device):
        raise InputError(f"{path}: int8 is for GVPS models on an x86 CPU")
    ranges = int8.calibrate(vps.model, lambda: wanted.extend(classes()))
    int8.quantise(vps.model, ranges)
    equal = np.mean([(a == b).mean() for a, b in zip(classes(), wanted, strict=True)])
    content, recipe = checkpoints.read_checkpoint(path)
    checkpoints.write_safetensors(path, content["state_dict"], {**(recipe or {}), "ranges": ranges})
    return float(equal)
