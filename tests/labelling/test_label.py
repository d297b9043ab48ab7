"""The command, with a teacher that reads the synthetic street's truth in place of the networks."""

import json

import cv2
import numpy as np
import pytest
from mmengine.structures import InstanceData
from pycocotools.coco import COCO
from support import trees

from mmgvps.cli.main import main
from mmgvps.datasets.readers.step import KittiStep
from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.io.label_maps import read_step
from mmgvps.io.video_writer import VideoWriter
from mmgvps.labelling import features, teacher
from mmgvps.models.heads.decoding import Segmentation

DRIVE, *OTHERS = (video.frames for video in SyntheticStreet("test", 5, 6).videos())


class Oracle:
    calls, stop_at = [], None

    def __init__(self, decoder, space, encoder, detector):
        self.space = space

    def sources(self, detects):
        return [{"role": "detector", "name": "oracle"}] * detects

    def __call__(self, image, boxes):
        if len(self.calls) == self.stop_at:
            raise KeyboardInterrupt
        self.calls.append(boxes)
        frames = [*DRIVE, *(other[0] for other in OTHERS)]
        truth = min(frames, key=lambda f: cv2.absdiff(f.image(), image).mean()).truth().dense()
        things = np.unique(truth[truth >> 8 > 0])[::-1]
        instances = sum((truth == s) * np.int32(n) for n, s in enumerate(things, 1))
        classes = self.space.indices[truth & 255].astype(np.uint8)
        classes[-4:], instances[-4:] = self.space.indices[19], 0  # a bonnet
        rows = InstanceData(labels=self.space.indices[things & 255], scores=np.ones(len(things)))
        rows.tracks = np.zeros(len(things), int)
        return Segmentation(classes, instances, rows)


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(teacher, "Teacher", Oracle)
    monkeypatch.setattr(features, "Encoder", lambda *_: None)
    monkeypatch.setattr(Oracle, "calls", [])
    movie = VideoWriter(tmp_path / "drive.mp4", 10)
    for frame in DRIVE:
        movie.write(frame.image())
    movie.close()
    for name, other in zip("abcd", OTHERS, strict=True):
        image = np.roll(other[0].image(), 45 * "abcd".index(name), 0)  # these streets look alike
        trees.save(tmp_path / f"loose/{name}.png", image[..., ::-1])
    return tmp_path


def test_a_video_becomes_a_data_set_that_scores_and_trains(desk, cli):
    cli("label", "drive.mp4", "--out", "set")
    cli("label", "drive.mp4", "--out", "set", "--split", "val", "--every", 2)
    (train,), (val,) = (KittiStep("set", split).videos() for split in ("train", "val"))
    assert [frame.name for frame in val.frames] == ["000000", "000002", "000004"]
    labels = [frame.truth().dense() for frame in train.frames]
    assert (labels[0][-4:] == 255).all() and (labels[0][0] != 255).all()
    truths = [frame.truth().dense() for frame in DRIVE]
    largest = np.bincount(truths[0][truths[0] >> 8 > 0]).argmax()
    assert len({np.median(a[b == largest]) for a, b in zip(labels, truths, strict=True)}) == 1
    manifest = json.loads((desk / "set/model_labelled.json").read_text())
    assert (manifest["labels"], manifest["teachers"][0][0]["name"]) == ("model-labelled", "oracle")
    assert cv2.imread("set/contact_sheet_train.jpg").shape == (2 * 258, 4 * 482, 3)
    report = cli("eval", "set", "set", "--dataset", "kitti-step")
    assert "Model-labelled" in report and "STQ 100.0" in report
    options = ("train_cfg.max_iters=1", "model.backbone.colour.pretrained=False")
    cli("train", "gvps_street.py", "--data-root", "set", "--cfg-options", *options)


def test_a_killed_run_resumes_to_the_same_set(desk, cli, monkeypatch):
    cli("label", "drive.mp4", "loose", "--out", "whole", "--format", "coco", "mot")
    command = ["label", "drive.mp4", "loose", "--out", "broken", "--format", "coco", "mot"]
    for stop in (13, 17):
        monkeypatch.setattr(Oracle, "stop_at", stop)
        assert main(command) == 130
    monkeypatch.setattr(Oracle, "stop_at", None)
    assert "3 frames were labelled" in cli(*command)
    assert trees.snapshot(desk / "broken") == trees.snapshot(desk / "whole")


def test_processes_share_the_inputs(desk, cli, monkeypatch):
    cli("label", "drive.mp4", "loose", "--out", "whole")
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank, count in ((1, 2), (0, 8)):
        monkeypatch.setenv("RANK", str(rank))
        assert f"{count} frames were" in cli("label", "drive.mp4", "loose", "--out", "shared")
    assert trees.snapshot(desk / "shared") == trees.snapshot(desk / "whole")
    assert "one process" in cli("label", "loose", "--out", "x", "--format", "coco", fails=True)


def test_loose_stills_are_no_video(desk, cli):
    for frame in DRIVE[:3]:
        trees.save(desk / f"frames/{frame.name}.png", frame.image()[..., ::-1])
    cli("label", "loose", "frames", "--out", "set")
    assert [video.name for video in KittiStep("set", "train").videos()] == [*"abcd", "frames"]
    assert (desk / "set/images/train/a/a.png").read_bytes() == (desk / "loose/a.png").read_bytes()
    cli("label", "frames", "--stills", "--own-vehicle", "--out", "forced")
    videos = KittiStep("forced", "train").videos()
    assert len(videos) == 3 and (videos[0].frames[0].truth().dense()[-1] == 19).all()


def test_nothing_is_replaced_or_mixed_unasked(desk, cli):
    command = ("label", "loose", "--out", "set", "--format", "coco")
    cli(*command)
    corrected = trees.save(desk / "set/panoptic_maps/train/a/a.png", np.zeros((192, 384, 3)))
    cli(*command)
    assert not read_step(corrected).values.any()
    assert "these labels have 20 classes" in cli(*command, "--own-vehicle", fails=True)
    inside = ("label", "set/images/train/a", "--out", "set", "--overwrite")
    assert "replace this input" in cli(*inside, fails=True)
    (desk / "loose/b.png").write_bytes((desk / "loose/c.png").read_bytes())
    assert "b.png: is another image" in cli(*command, "--stills", fails=True)
    trees.save(desk / "set/annotations/instances_train.json", "corrected")
    assert "instances_train.json: exists" in cli(*command, "--stills", fails=True)
    cli(*command, "--stills", "--overwrite")
    assert read_step(corrected).values.any()


def test_the_exports_hold_the_labels(desk, cli):
    cli("label", "drive.mp4", "--out", "set", "--every", 2, "--format", "coco", "mot")
    coco = COCO("set/annotations/instances_train.json")
    rows = np.loadtxt("set/mot/train/drive.txt", delimiter=",")
    assert np.unique(rows[:, 0]).tolist() == [1, 3, 5] and len(rows) == len(coco.anns) > 6
    for annotation in coco.anns.values():
        file = coco.imgs[annotation["image_id"]]["file_name"]
        labels = read_step((desk / "set/panoptic_maps/train" / file).with_suffix(".png")).dense()
        segment = annotation["attributes"]["track_id"] * 256 + annotation["category_id"]
        assert np.array_equal(coco.annToMask(annotation), labels == segment)
        assert (desk / "set/images/train" / file).is_file()


def boxes_file(desk, name="a.png", **changes):
    image = {"id": 1, "file_name": name, "width": 384, "height": 192} | changes
    annotations = [
        {"id": 1, "image_id": 1, "category_id": 1, "bbox": [370, 10, 30, 20]},
        {"id": 2, "image_id": 1, "category_id": 2, "segmentation": [[1, 1, 5, 1, 5, 4, 1, 4]]},
    ]
    categories = [{"id": 1, "name": "Car"}, {"id": 2, "name": "cone"}]
    content = {"images": [image], "annotations": annotations, "categories": categories}
    return trees.save(desk / "boxes.json", content)


def test_boxes_go_to_their_frames_and_may_name_new_things(desk, cli):
    cli("label", "loose", "--out", "set", "--boxes", boxes_file(desk, "elsewhere/a.jpg"))
    (car, cone), *others = Oracle.calls
    space = KittiStep("set").label_space
    assert [space.categories[box.label].name for box in (car, cone)] == ["car", "cone"]
    assert car.corners.tolist() == [370, 10, 384, 30] and others == [None] * 3
    assert cone.corners.tolist() == [1, 1, 5, 4] and cone.mask.all()
    cli("label", "loose/b.png", "--out", "set", "--split", "val")
    assert KittiStep("set").label_space == space
    del Oracle.calls[-1]
    cli("label", "drive.mp4", "--out", "cvat", "--boxes", boxes_file(desk, "frame_000002.PNG"))
    assert [bool(boxes) for boxes in Oracle.calls[4:]] == [False, False, True, False, False, False]


def test_mistakes_are_named(desk, cli):
    command = ("label", "loose", "--out", "set", "--boxes")
    assert "names none of the frames" in cli(*command, boxes_file(desk, "z.png"), fails=True)
    assert "a.png: is 768x192, expected 384x192" in cli(
        *command, boxes_file(desk, width=768), fails=True
    )
    assert "one name" in cli("label", "loose", "loose/a.png", "--out", "set", fails=True)
    assert "folder's name" in cli("label", "loose", "--out", "set", "--split", "../x", fails=True)
