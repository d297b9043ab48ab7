"""Label spaces by name, from a JSON file or from a config."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from mmgvps.errors import InputError
from mmgvps.io.files import blaming, read_json
from mmgvps.structures.label_space import LabelSpace

Classes = str | Path | Sequence[Mapping[str, Any]] | LabelSpace
BACKGROUND = "background"

_CITYSCAPES = {
    "road": (128, 64, 128),
    "sidewalk": (244, 35, 232),
    "building": (70, 70, 70),
    "wall": (102, 102, 156),
    "fence": (190, 153, 153),
    "pole": (153, 153, 153),
    "traffic light": (250, 170, 30),
    "traffic sign": (220, 220, 0),
    "vegetation": (107, 142, 35),
    "terrain": (152, 251, 152),
    "sky": (70, 130, 180),
    "person": (220, 20, 60),
    "rider": (255, 0, 0),
    "car": (0, 0, 142),
    "truck": (0, 0, 70),
    "bus": (0, 60, 100),
    "train": (0, 80, 100),
    "motorcycle": (0, 0, 230),
    "bicycle": (119, 11, 32),
}
TRAIN_IDS = {name: id_ for id_, name in enumerate(_CITYSCAPES)}


def _street_classes(ids: Mapping[str, int], things: Collection[str]) -> LabelSpace:
    return LabelSpace.from_records(
        {"id": id_, "name": name, "isthing": name in things, "color": _CITYSCAPES[name]}
        for name, id_ in ids.items()
    )


_MOTCHALLENGE = ("sidewalk", "building", "vegetation", "sky", "person", "rider", "bicycle")
_SYNTHETIC = ("road", "sidewalk", "building", "pole", "vegetation", "sky", "person", "car")
NAMED = {
    "cityscapes": _street_classes(TRAIN_IDS, list(TRAIN_IDS)[11:]),
    "kitti-step": _street_classes(TRAIN_IDS, ["person", "car"]),
    "motchallenge-step": _street_classes({n: i for i, n in enumerate(_MOTCHALLENGE)}, ["person"]),
    "synthetic": _street_classes({n: TRAIN_IDS[n] for n in _SYNTHETIC}, ["person", "car"]),
}


def _has_instances(content: Mapping[str, Any]) -> bool:
    annotations = content.get("annotations")
    return isinstance(annotations, list) and not any("segments_info" in a for a in annotations[:1])


def with_background(categories: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """Categories are things unless they say otherwise, and one more class takes what is left."""
    records: list[Mapping[str, Any]] = [
        {"isthing": int(r["name"].casefold() != BACKGROUND), **r} for r in categories
    ]
    if any(record["name"].casefold() == BACKGROUND for record in records):
        return records
    free = min(set(range(len(records) + 1)) - {record["id"] for record in records})
    return [*records, {"id": free, "name": BACKGROUND, "isthing": 0, "color": [0, 0, 0]}]


def load_classes(classes: Classes) -> LabelSpace:
    """Resolve a name, a list of COCO category records, or a JSON file that holds such a list."""
    if isinstance(classes, LabelSpace):
        return classes
    if not isinstance(classes, str | Path):
        return LabelSpace.from_records(classes)
    if isinstance(classes, str) and classes in NAMED:
        return NAMED[classes]
    if not Path(classes).is_file():
        raise InputError(f"{classes}: neither a JSON file of classes nor one of {', '.join(NAMED)}")
    content = read_json(Path(classes))
    with blaming(classes, KeyError, TypeError, AttributeError):
        records = content["categories"] if isinstance(content, dict) else content
        # COCO's instance form says nothing of things and stuff.
        if isinstance(content, dict) and _has_instances(content):
            records = with_background(records)
        return LabelSpace.from_records(records)
