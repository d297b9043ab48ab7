"""What labelling tools export."""

import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle
from support import trees

from mmgvps.datasets.readers.class_masks import ClassMasks
from mmgvps.datasets.readers.coco_instances import CocoInstances
from mmgvps.errors import InputError

SQUARE = [[0, 0, 4, 0, 4, 4, 0, 4]]
CORNER = {"size": [4, 6], "counts": [16, 2, 2, 2, 2]}  # two rows of the last two columns
PALLET, CONE = 3, 7


def instances(root, annotations, name="train", folder="images/train", files=("a.png",)):
    for file in files:
        trees.save(root / folder / file, np.zeros((4, 6, 3)))
    images = [{"id": i, "file_name": f, "height": 4, "width": 6} for i, f in enumerate(files)]
    categories = [{"id": PALLET, "name": "pallet"}, {"id": CONE, "name": "cone"}]
    annotations = [{"image_id": 0, "category_id": PALLET} | each for each in annotations]
    content = {"images": images, "annotations": annotations, "categories": categories}
    trees.save(root / f"annotations/instances_{name}.json", content)
    return root


def rows(reader, video=0, frame=0):
    frame = reader.videos()[video].frames[frame]
    assert frame.image().shape == (4, 6, 3)
    return frame.truth().map(reader.label_space.conform).dense()


def test_polygons_run_lengths_and_crowds_on_background(tmp_path):
    small = rle.encode(np.asfortranarray(np.pad(np.ones((1, 1), np.uint8), ((0, 3), (1, 4)))))
    small["counts"] = small["counts"].decode()
    annotations = [
        {"segmentation": small, "category_id": CONE},
        {"segmentation": SQUARE},
        {"segmentation": CORNER, "iscrowd": 1},
    ]
    reader = CocoInstances(instances(tmp_path, annotations, folder="train"), "train")
    assert str(reader.label_space) == "3 classes (things: 3 pallet, 7 cone; stuff: 0 background)"
    pallet, cone = 2 * 256 + PALLET, 256 + CONE
    assert rows(reader)[[0, 3]].tolist() == [
        [pallet, cone, pallet, pallet, PALLET, PALLET],
        [pallet] * 4 + [0, 0],
    ]


def test_cvats_masks_are_no_crowds_and_its_tracks_make_a_video(tmp_path):
    drawn = {"segmentation": CORNER, "iscrowd": 1, "attributes": {"track_id": 0, "occluded": False}}
    annotations = [drawn, drawn | {"image_id": 1}, {"segmentation": SQUARE, "attributes": {}}]
    files = ("frame_000000.PNG", "frame_000001.PNG")
    root = instances(tmp_path, annotations, "Validation", "images/Validation", files)
    reader = CocoInstances(root, "val")
    assert rows(reader)[0, [0, 5]].tolist() == [3 * 256 + PALLET, 256 + PALLET]
    assert rows(reader, frame=1)[0, [0, 5]].tolist() == [0, 256 + PALLET]


def test_ones_own_classes_are_matched_by_name(tmp_path):
    classes = [{"id": 40, "name": "Pallet", "isthing": 0}]
    root = instances(tmp_path, [{"segmentation": SQUARE}], folder="images")
    assert rows(CocoInstances(root, "train", classes))[0].tolist() == [40] * 4 + [255] * 2


@pytest.mark.parametrize(
    ("annotation", "cause"),
    [
        ({"bbox": [0, 0, 2, 2], "segmentation": []}, "boxes without masks in a.png"),
        ({"segmentation": CORNER | {"size": [6, 4]}}, "a.png: has a mask of the size"),
        ({"segmentation": SQUARE, "category_id": 9}, "unlisted image or category"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, annotation, cause):
    with pytest.raises(InputError, match=f"instances_train.json: .*{cause}"):
        rows(CocoInstances(instances(tmp_path, [annotation]), "train"))


def test_a_palette_mask_holds_class_ids_and_a_colour_one_is_refused(tmp_path):
    trees.save(tmp_path / "classes.json", [{"id": i, "name": str(i), "isthing": 0} for i in (0, 1)])
    trees.save(tmp_path / "img_dir/val/a.jpg", np.zeros((4, 6, 3)))
    path = trees.save(tmp_path / "ann_dir/val/a.png", np.eye(4, 6))
    mask = Image.open(path).convert("P")
    mask.putpalette([9, 9, 0, 200, 0, 0])
    mask.save(path)
    assert np.array_equal(rows(ClassMasks(tmp_path)), np.eye(4, 6))
    mask.convert("RGB").save(path)
    with pytest.raises(InputError, match=r"a\.png: must hold class ids"):
        rows(ClassMasks(tmp_path))


def fine_tune(cli, root, reader, classes):
    readers = [f"{s}_dataloader.dataset.reader" for s in ("train", "val")]
    options = [f"{r}.{o}" for r in readers for o in (f"type={reader}", f"classes={classes}")]
    options += [f"model.classes={classes}", "train_cfg.max_iters=2"]
    places = ("--data-root", root, "--work-dir", root / "work")
    cli("train", "gvps_own-data.py", *places, "--cfg-options", *options)
    (best,) = (root / "work").glob("best_*")
    image = trees.save(root / "new.png", trees.shots()[0].left)
    cli("predict", image, "--model", best, "--out", root / "results")


def test_things_alone_train(tmp_path, cli):
    for split in ("train", "val"):
        instances(tmp_path, [{"segmentation": SQUARE}], split, f"images/{split}")
    fine_tune(cli, tmp_path, "CocoInstances", tmp_path / "annotations/instances_train.json")


def test_datumaros_panoptic_export_trains_as_stuff(tmp_path, cli):
    trees.coco(tmp_path)
    (tmp_path / "images").mkdir()
    for split in ("train", "val"):
        (tmp_path / split).rename(tmp_path / "images" / split)
        path = tmp_path / f"annotations/panoptic_{split}.json"
        content = json.loads(path.read_text())
        trees.save(path, content | {"categories": [c | {"isthing": 0} for c in trees.OWN_CLASSES]})
    fine_tune(cli, tmp_path, "CocoPanoptic", tmp_path / "annotations/panoptic_train.json")
