"""Depth for the hosts' pipelines, and the synthetic street as files for their data sets."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.dist import barrier, is_main_process
from mmengine.registry import DATASETS as HOST_DATASETS

from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.io.coco_instances import describe_frame, instances_file
from mmgvps.io.fields import read_depth
from mmgvps.io.files import write_json
from mmgvps.io.images import check_same_size, write_png
from mmgvps.registry import DATASETS, TRANSFORMS
from mmgvps.structures.panoptic import classes_of


@TRANSFORMS.register_module()
class AppendDepth:
    """Append depth to `img` as a fourth channel, which the hosts' transforms then move with it.

    Args:
        folder: Holds a depth file with each image's stem and with `suffix`.
        max_depth: In metres. It becomes 255, as bright as a colour can be.
    """

    def __init__(self, folder: str, suffix: str = ".png", max_depth: float = 100.0) -> None:
        self.folder, self.suffix, self.max_depth = Path(folder), suffix, max_depth

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        path = self.folder / (Path(results["img_path"]).stem + self.suffix)
        depth = read_depth(path)
        check_same_size(path, depth.shape, results["img"].shape)
        channel = 255 * np.minimum(depth / self.max_depth, 1)
        results["img"] = np.dstack([results["img"], channel])
        return results


def _write_stills(root: Path, split: str, count: int) -> None:
    street = SyntheticStreet(split, count, 1, exact=True)
    space, frames = street.label_space, []
    for video in street.videos():
        frame, name = video.frames[0], f"{split}_{video.name}.png"
        assert frame.image and frame.truth and frame.depth
        truth = frame.truth()
        write_png(root / "images" / split / name, frame.image())
        write_png(root / "depth" / name, (256 * frame.depth().clip(0, 255)).astype(np.uint16))
        indices = truth.map(lambda v: space.indices[classes_of(v)].astype(np.uint8))
        write_png(root / "semantic" / name, indices.dense())
        frames.append({"file_name": name} | describe_frame(truth, {}))
    write_json(root / f"{split}.json", instances_file(frames, space) | {"info": {}})


def on_synthetic_stills(dataset: Mapping[str, Any], split: str, count: int) -> Any:
    """Build a host's data set, having rendered stills into its `data_root` unless they are there.

    They are `SPLIT.json` (COCO instances), `images/SPLIT`, `semantic` and `depth`.
    """
    root = Path(dataset["data_root"])
    if is_main_process() and not (root / f"{split}.json").exists():
        _write_stills(root, split, count)
    barrier()
    return HOST_DATASETS.build(dict(dataset))


DATASETS.register_module("OnSyntheticStills", module=on_synthetic_stills)
