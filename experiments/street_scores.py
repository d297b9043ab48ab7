"""Scores a model, or what `mmgvps label` wrote, on BDD100K's boxes and on CamVid's classes."""

import argparse
import contextlib
import io
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from mmgvps import VPSInferencer
from mmgvps.datasets.readers.step import KittiStep
from mmgvps.io.images import read_image
from mmgvps.io.label_maps import read_class_ids
from mmgvps.structures.panoptic import Runs, classes_of

# Cityscapes' train ids in each class. The last three are things.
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
# From a still to its segments and the score of each track, or None if it is to be left out.
Segmenter = Callable[[Path], tuple[Runs, dict[int, float]] | None]


def camvid(segment: Segmenter, images: Iterable[Path], truth: Path) -> None:
    """Our void counts as a miss."""
    count, stills = len(CAMVID), 0
    merged, table = np.full(256, count), np.zeros((count + 1, count + 1))
    for row, ids in enumerate(CAMVID.values()):
        merged[ids] = row
    for image in images:
        if found := segment(image):
            theirs, ours = read_class_ids(truth / image.name).split_with(found[0])
            np.add.at(table, (theirs.values, merged[classes_of(ours.values)]), ours.lengths)
            stills += 1
    if stills:
        table = table[:count]
        ious = 100 * table.diagonal() / (table.sum(1) + table.sum(0)[:count] - table.diagonal())
        rows = ", ".join(f"{name} {iou:.1f}" for name, iou in zip(CAMVID, ious, strict=True))
        print(f"CamVid, {stills} stills: mIoU {ious.mean():.1f}; {rows}")
        void, lost = table[:, count].sum() / table.sum(), table[8:, :8].sum() / table[8:].sum()
        print(f"  void: {void:.1%} of the labelled pixels; stuff: {lost:.1%} of the thing pixels")


def boxes(segment: Segmenter, truth: Path, every: int) -> None:
    """For objects from 20x20 pixels, at an IoU of 0.5."""
    with contextlib.redirect_stdout(io.StringIO()):
        coco, records, seen = COCO(truth), [], []
        coco.dataset["info"] = {}
        for id_, image in list(coco.imgs.items())[::every]:
            if found := segment(truth.with_suffix("") / image["file_name"]):
                seen.append(id_)
                for _, class_id, track, _, (x1, y1, x2, y2) in found[0].objects():
                    box = {"bbox": [x1, y1, x2 - x1, y2 - y1], "score": found[1].get(track, 1)}
                    records.append({"image_id": id_, "category_id": class_id, **box})
        if not records:
            return
        scorer = COCOeval(coco, coco.loadRes(records), "bbox")
        scorer.params.imgIds = seen
        scorer.params.areaRng, scorer.params.iouThrs = [[20**2, 1e10]], np.array([0.5])
        scorer.evaluate()
        scorer.accumulate()
    precisions = 100 * scorer.eval["precision"][0, :, :, 0, -1].mean(0)
    print(f"BDD100K, {len(seen)} stills: mean AP50 {precisions[precisions >= 0].mean():.1f}")
    everything = []
    for id_, precision in zip(scorer.params.catIds, precisions, strict=True):
        rows = [row for row in scorer.evalImgs if row and row["category_id"] == id_]
        judged = [
            (score, match > 0)
            for row in rows
            for score, match, ignored in zip(
                row["dtScores"], row["dtMatches"][0], row["dtIgnore"][0], strict=True
            )
            if not ignored
        ]
        hits, true = sum(hit for _, hit in judged), sum((r["gtIgnore"] == 0).sum() for r in rows)
        name, false = coco.cats[id_]["name"], len(judged) - hits
        print(f"  {name}: AP50 {precision:.1f}; {hits} of {true} found, {false} false")
        everything += judged
    scores, right = np.array(everything).T
    tenths = np.minimum(scores * 10, 9).astype(int)
    shares = (f"0.{t}: {right[tenths == t].mean():.2f}" for t in np.unique(tenths))
    print("  right, by the tenth of the score:", ", ".join(shares))


def with_model(name: str) -> Segmenter:
    vps = VPSInferencer(name)

    def segment(image: Path) -> tuple[Runs, dict[int, float]]:
        vps.reset()
        result = vps.step(read_image(image))
        return result.segments, {track.id: track.score for track in result.tracks}

    return segment


def with_labels(dataset: Path) -> Segmenter:
    truths = {f.name: f.truth for video in KittiStep(dataset).videos() for f in video.frames}
    return lambda image: (read(), {}) if (read := truths.get(image.stem)) else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "truth", type=Path, help="holds bdd_boxes/{val/,val.json} and camvid/{images,labels}/"
    )
    parser.add_argument("--model", default="street")
    parser.add_argument("--labels", type=Path, help="score this data set's split val instead")
    parser.add_argument("--every", type=int, default=1, help="take every N-th still")
    args = parser.parse_args()
    segment = with_labels(args.labels) if args.labels else with_model(args.model)
    boxes(segment, args.truth / "bdd_boxes/val.json", args.every)
    images = sorted((args.truth / "camvid/images").iterdir())[:: args.every]
    camvid(segment, images, args.truth / "camvid/labels")


if __name__ == "__main__":
    main()
