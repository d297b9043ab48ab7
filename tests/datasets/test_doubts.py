"""Inputs that are easy to misread."""

import shutil

import numpy as np
import pytest
from support import models, trees

from mmgvps.datasets.packing import PackClip
from mmgvps.datasets.readers.mots import KittiMots
from mmgvps.datasets.readers.vipseg import VipSeg
from mmgvps.datasets.resizing import LimitSize, ResizeSides
from mmgvps.datasets.video_dataset import VideoDataset
from mmgvps.errors import InputError
from mmgvps.io.label_maps import read_step
from mmgvps.structures.camera import Camera
from mmgvps.structures.label_space import LabelSpace


def test_vipsegs_test_split_is_found_beside_the_720p_copy(tmp_path):
    root = trees.vipseg(tmp_path)
    trees.save(root / "test.txt", "99_x")
    shutil.copytree(root / "VIPSeg_720P/images/7_a-B", root / "imgs/99_x")
    (video,) = VipSeg(root, "test").videos()
    assert video.frames[0].image().shape == (64, 128, 3)


def test_kitti_mots_knows_its_splits(tmp_path):
    with pytest.raises(InputError, match="not for 'valid'"):
        KittiMots(trees.kitti_mots(tmp_path), "valid").videos()


def test_resizing_moves_the_training_labels_and_keeps_those_to_score():
    def resized(training):
        return PackClip(training)(LimitSize(32 * 64)(models.clip(0)))["data_samples"]

    assert resized(True).gt_panoptic_seg.shape == (32, 64)
    assert resized(True).gt_instances.bboxes.max() <= 64
    assert np.array_equal(resized(False).truth.dense(), models.clip(0)["truth"].dense())


@pytest.mark.parametrize(
    ("size", "resized"), [((480, 640), (800, 1067)), ((300, 900), (444, 1333))]
)
def test_the_short_side_gives_way_to_the_long_one(size, resized):
    clip = ResizeSides(800, 1333)({"img": np.zeros((*size, 3), np.uint8)})
    assert clip["img"].shape[:2] == resized and clip["ori_shape"] == size


def test_labels_in_a_jpeg_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"a\.jpg: is a JPEG"):
        read_step(trees.save(tmp_path / "a.jpg", np.zeros((8, 8, 3))))


@pytest.mark.parametrize("colour", [[255, 0, 51, 128], "#ff0033", [1.0, 0.0, 0.2]])
def test_a_colour_is_taken_as_tools_write_it(colour):
    record = {"id": 0, "name": "floor", "isthing": 0}
    assert LabelSpace.from_records([record | {"color": colour}]).categories[0].colour == (
        255,
        0,
        51,
    )
    for wrong in ([1, 2], [0, 0, 256], "reddish"):
        with pytest.raises(InputError, match="colour of floor"):
            LabelSpace.from_records([record | {"color": wrong}])


def test_an_unknown_mode_is_refused(scope):
    with pytest.raises(InputError, match="not 'test'"):
        models.tiny()(None, mode="test")


def test_a_data_sets_frames_have_their_times(scope):
    steps = [{"type": "LoadClip"}, {"type": "PackClip"}]
    frame = VideoDataset({"type": "SyntheticStreet", "fps": 4}, steps)[2]["data_samples"].frame
    assert (frame.time, frame.elapsed) == (0.5, 0.25)


def test_resizing_scales_the_camera():
    clip = {"img": np.zeros((40, 80, 3), np.uint8), "camera": Camera(100, 0.5, (39.5, 19.5))}
    assert LimitSize(20 * 40)(clip)["camera"] == Camera(50, 0.5, (19.5, 9.5))
