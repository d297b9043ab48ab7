"""Trains the decoder that `mmgvps label` ships with, in rounds of self-training.

The first round learns from KITTI's labelled stills. Each later one adds the dashcam stills listed
in teacher_hints.json, labelled by the round before, by SAM in their boxes, and by their hints.
The hints are model-made, from looking at the pictures: in percent of the image, the height of the
bonnet's edge at the left, middle and right, and rectangles of one class.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from mmgvps.allocator import reuse_freed_memory
from mmgvps.datasets.readers.step import KittiStep
from mmgvps.deploy.tuning import choose_device, choose_dtype
from mmgvps.io.classes import NAMED
from mmgvps.io.files import read_json
from mmgvps.io.images import read_image
from mmgvps.labelling.boxes import GivenBoxes
from mmgvps.labelling.decoder import read_decoder, write_decoder
from mmgvps.labelling.features import Encoder
from mmgvps.labelling.fitting import View, fit, views_of
from mmgvps.labelling.merging import Rules
from mmgvps.labelling.store import FeatureStore, read_features
from mmgvps.labelling.teacher import OWN_VEHICLE, Teacher
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import Runs

HINTS = read_json(Path(__file__).with_name("teacher_hints.json"))
OWN = {"id": 19, "name": OWN_VEHICLE, "isthing": 0, "color": [255, 255, 255]}
SPACE = LabelSpace.from_records([*NAMED["cityscapes"].to_records(), OWN])
INDEX = {category.name: i for i, category in enumerate(SPACE.categories)}
VOID = len(SPACE)
STEPS = (600, 1000, 3000)
ABOUT = {"licence": "cc-by-nc-sa-3.0", "data": "KITTI, BDD100K and nuImages"}


def apply_hints(classes: np.ndarray, hints: dict[str, Any], knows_bonnets: bool) -> None:
    height, width = classes.shape
    y, x = (np.arange(height)[:, None] + 0.5) * 100 / height, (np.arange(width) + 0.5) * 100 / width
    free = classes >= SPACE.num_things
    if hints.get("night"):  # the earlier rounds take dark sky for trees
        classes[classes == INDEX["vegetation"]] = VOID
    for name, x1, y1, x2, y2 in hints.get("rectangles", []):
        classes[free & (y >= y1) & (y < y2) & (x >= x1) & (x < x2)] = INDEX[name]
    if "bonnet" in hints:
        edge = np.polyval(np.polyfit([0, 50, 100], hints["bonnet"], 2), x)
        if not knows_bonnets:
            classes[free & (y > edge - 3)] = VOID
        classes[y > edge + 3] = INDEX[OWN_VEHICLE]
    elif not knows_bonnets:
        classes[free & (y > 65)] = VOID


@torch.no_grad()
def dashcam_views(teacher: Teacher, store: FeatureStore, root: Path, first: bool) -> list[View]:
    given, views = GivenBoxes(root / "bdd_boxes/train.json"), []
    teacher.rules = Rules(doubt=0.75, segment_doubt=0, stuff_share=0)
    for name, hints in tqdm(HINTS.items(), "dashcam"):
        image = read_image(root / name)
        path = store.add(image)
        features = [x.to(store.encoder.device, store.encoder.dtype) for x in read_features(path)]
        picture = given.find("train", Path(name).stem) if name.startswith("bdd_boxes") else None
        boxes = given.boxes(picture, image.shape, SPACE) if picture else []
        classes = teacher(image, boxes, features).classes
        if not picture:
            things = teacher.chances(features, image.shape)[..., : SPACE.num_things]
            classes = np.where(things.max(2) > 0.9, things.argmax(2), classes).astype(np.uint8)
        apply_hints(classes, hints, knows_bonnets=not first)
        views.append(View(path, Runs.of(classes)))
    return views


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kitti", type=Path, help="the labelled stills, in the STEP layout")
    parser.add_argument("dashcam", type=Path, help="holds bdd_boxes, bdd_stills and nuimages")
    parser.add_argument("work", type=Path, help="for features and rounds; a run resumes from it")
    args = parser.parse_args()
    reuse_freed_memory()
    device = choose_device(None)
    hardware = (device, choose_dtype("auto", device))
    encoder = Encoder("facebook/dinov2-base", "facebook/sam2.1-hiera-tiny", *hardware)
    store = FeatureStore(encoder, args.work / "features")
    kitti = views_of(KittiStep(args.kitti, "train", "cityscapes"), store, SPACE, copies=2)
    paths = [args.work / f"round{number}.safetensors" for number in range(len(STEPS))]
    for number, (path, steps) in enumerate(zip(paths, STEPS, strict=True)):
        if not path.is_file():
            views = list(kitti)
            if number:
                teacher = Teacher(read_decoder(paths[number - 1]), SPACE, encoder, "")
                views += dashcam_views(teacher, store, args.dashcam, first=number == 1)
            write_decoder(path, fit(SPACE, encoder, views, steps, ABOUT))


if __name__ == "__main__":
    main()
