"""Scores what `mmgvps label` wrote for CamVid's stills, or for BDD100K's boxed ones."""

import argparse
import contextlib
import io
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmgvps.datasets.readers.step import KittiStep
from mmgvps.io.label_maps import read_class_ids
from mmgvps.structures.panoptic import Runs, classes_of

CAMVID = {
    "sky": [10],
    "building": [2, 3],
    "pole": [5],
    "road": [0],
    "sidewalk": [1],
    "tree": [8, 9],
    "sign": [6, 7],
    "fence": [4],
    "vehicle": [13, 14, 15, 16],
    "person": [11],
    "cyclist": [12, 17, 18],
}


def camvid(labels: dict[str, Runs], truth: Path) -> None:
    """Our void counts as a miss."""
    count = len(CAMVID)
    merged, table = np.full(256, count), np.zeros((count + 1, count + 1))
    for row, ids in enumerate(CAMVID.values()):
        merged[ids] = row
    for name, ours in labels.items():
        theirs, ours = read_class_ids(truth / f"{name}.png").split_with(ours)
        np.add.at(table, (theirs.values, merged[classes_of(ours.values)]), ours.lengths)
    table = table[:count]
    ious = 100 * table.diagonal() / (table.sum(1) + table.sum(0)[:count] - table.diagonal())
    rows = ", ".join(f"{name} {iou:.1f}" for name, iou in zip(CAMVID, ious, strict=True))
    print(f"{len(labels)} stills: mIoU {ious.mean():.1f}; {rows}")
    print(f"void on {table[:, count].sum() / table.sum():.1%} of the labelled pixels")


def boxes(labels: dict[str, Runs], truth: Path) -> None:
    """Labels have no scores, so this gives precision and recall, for objects from 20x20 pixels."""
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO(truth)
        coco.dataset["info"] = {}
        ids = {Path(image["file_name"]).stem: image["id"] for image in coco.imgs.values()}
        found = [
            {
                "image_id": ids[name],
                "category_id": c,
                "bbox": [x, y, r - x, b - y],
                "score": 1,
            }
            for name, ours in labels.items()
            for _, c, _, _, (x, y, r, b) in ours.objects()
        ]
        scorer = COCOeval(coco, coco.loadRes(found), "bbox")
        scorer.params.imgIds = [ids[name] for name in labels]
        scorer.params.areaRng, scorer.params.iouThrs = [[20**2, 1e10]], np.array([0.5])
        scorer.evaluate()
    for id_, category in coco.cats.items():
        rows = [row for row in scorer.evalImgs if row and row["category_id"] == id_]
        hits = np.concatenate([[], *(row["dtMatches"][~row["dtIgnore"]] > 0 for row in rows)])
        true = sum(int((row["gtIgnore"] == 0).sum()) for row in rows)
        print(f"{category['name']}: {hits.sum():.0f} of {true} found, {(hits == 0).sum()} false")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="its split val is scored")
    parser.add_argument("truth", type=Path, help="CamVid's label folder, or a COCO file of boxes")
    args = parser.parse_args()
    frames = [frame for video in KittiStep(args.dataset).videos() for frame in video.frames]
    labels = {frame.name: frame.truth() for frame in frames if frame.truth}
    (camvid if args.truth.is_dir() else boxes)(labels, args.truth)


if __name__ == "__main__":
    main()
