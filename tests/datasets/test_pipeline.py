import numpy as np
import pytest
from support import models, trees

from mmgvps import CONFIGS
from mmgvps.checkpoints.configs import load_config
from mmgvps.datasets.augment import ColourJitter, RandomWindow, take_window
from mmgvps.datasets.resizing import LimitSize
from mmgvps.datasets.sampler import share_videos
from mmgvps.datasets.video_dataset import VideoDataset
from mmgvps.errors import InputError
from mmgvps.geometry.warping import source_pixels
from mmgvps.registry import DATASETS
from mmgvps.structures.camera import Camera
from mmgvps.structures.flow import Flow
from mmgvps.structures.panoptic import Runs

pytestmark = pytest.mark.usefixtures("scope")


def dataset(root, test_mode=False):
    config = load_config(models.TINY)
    pipeline = config.test_pipeline if test_mode else config.train_pipeline
    return VideoDataset({"type": "KittiStep", "root": root}, pipeline, test_mode)


def residual(clip):
    sources = source_pixels(clip["flow"])
    known = sources < sources.size
    return np.abs(
        clip["prev_img"].reshape(-1, 3)[sources[known]] - clip["img"][known].astype(int)
    ).mean()


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("flip", [0, 1])
@pytest.mark.parametrize("scale", [0.6, 1.7])
def test_flow_still_warps_one_frame_onto_the_other(direction, flip, scale):
    clip = RandomWindow((160, 300), (scale, scale), flip)(models.clip(1, direction, (192, 384)))
    assert residual(clip) < 0.5 * np.abs(clip["prev_img"] - clip["img"].astype(int)).mean()


def test_shrinking_keeps_flow_right():
    clip = LimitSize(96 * 192)(models.clip(size=(192, 384)))
    assert (clip["img"].shape, clip["depth"].shape, clip["ori_shape"]) == (
        (96, 192, 3),
        (96, 192),
        (192, 384),
    )
    assert residual(clip) < 0.6 * np.abs(clip["prev_img"] - clip["img"].astype(int)).mean()


def test_a_flipped_window_takes_the_same_pixels_of_everything():
    before = models.clip()
    after = take_window(dict(before), 1.0, np.array([9, 5]), np.array([40, 30]), flip=True)
    for key in ("img", "prev_img", "depth", "prev_depth"):
        assert np.array_equal(after[key], before[key][5:35, 48:8:-1])
    assert np.array_equal(after["truth"].dense(), before["truth"].dense()[5:35, 48:8:-1])


def test_every_crop_holds_an_instance():
    labels = np.zeros((64, 128), np.uint32)
    labels[50:56, 100:106] = 256 + 13
    clip = models.clip() | {"truth": Runs.of(labels)}
    assert all(
        RandomWindow((16, 16), (0.8, 1.5))(dict(clip))["truth"].values.any() for _ in range(50)
    )


def test_both_frames_get_the_same_colours():
    image = models.clip()["img"]
    clip = ColourJitter()({"img": image, "prev_img": image.copy()})
    assert np.array_equal(clip["img"], clip["prev_img"])
    assert not np.array_equal(clip["img"], image)


def test_neighbours_stay_neighbours(tmp_path):
    root = trees.step(tmp_path, lengths=(4, 1))
    (root / "panoptic_maps/val/0000/000001.png").unlink()
    trees.save(root / "panoptic_maps/val/0000/000002.png", np.zeros((*trees.SIZE, 3)))
    train, test = dataset(root), dataset(root, test_mode=True)
    pairs = [
        (item["previous"] and item["previous"].name[-1], item["frame"].name[-1])
        for item in train.items
    ]
    assert pairs == [(None, "0"), ("1", "2"), ("2", "3"), (None, "0")]
    assert len(train[1]["data_samples"].gt_instances) == 0
    still = train[3]["inputs"]
    assert still["prev_img"].equal(still["img"]) and still["prev_depth"].equal(still["depth"])
    assert ["truth" in test[i]["data_samples"] for i in range(5)] == [True, False, True, True, True]


def test_missing_files_are_listed_together_at_the_start(tmp_path):
    root = trees.step(tmp_path)
    for name in ("images/val/0000/000001.png", "images_right/val/0000/000004.png"):
        (root / name).unlink()
    with pytest.raises(InputError, match=r"2 missing.*000001.*000004"):
        dataset(root)


@pytest.mark.parametrize("folder", ["images_right", "panoptic_maps"])
def test_a_file_of_another_size_is_named(tmp_path, folder):
    root = trees.step(tmp_path)
    trees.save(root / folder / "val/0000/000000.png", np.zeros((32, 128, 3)))
    with pytest.raises(
        InputError, match=rf"{folder}/val/0000/000000.png: is 128x32, expected 128x64"
    ):
        dataset(root)[0]


def test_videos_are_balanced_by_frames():
    assert share_videos([2, 3, 40], 2) == [[2], [0, 1]]
    assert share_videos([5], 2) == [[0], []]


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("cityscapes", trees.cityscapes),
        ("cityscapes_vps", trees.cityscapes_vps),
        ("cityscapes_dvps", trees.dvps),
        ("kitti_step", trees.kitti_download),
        ("kitti_mots", trees.kitti_mots),
        ("motchallenge_step", trees.motchallenge),
        ("vipseg", trees.vipseg),
        ("coco", trees.coco),
    ],
)
def test_each_base_config_loads_its_layout(tmp_path, name, write):
    config = load_config(CONFIGS / f"_base_/datasets/{name}.py", str(write(tmp_path)))
    tested = DATASETS.build(config.test_dataloader.dataset)
    assert len(tested) == 6
    assert tested[1]["data_samples"].truth.shape == trees.SIZE
    assert (tested[1]["data_samples"].frame.flow is not None) == (name != "cityscapes")
    if name != "kitti_mots":
        assert len(DATASETS.build(config.train_dataloader.dataset)[1]["data_samples"].gt_instances)


@pytest.mark.parametrize(("side", "expected"), [(10, 20), (30, 40), (45, 45), (100, 50)])
def test_sizes_are_brought_into_range_with_their_flow_and_camera(side, expected):
    flow = Flow(np.full((side, side, 2), side, np.float32), "backward")
    clip = {"img": np.zeros((side, side, 3), np.uint8), "flow": flow, "camera": Camera(side, 1)}
    clip = LimitSize(max_pixels=2500, min_pixels=1600)(clip)
    assert (clip["img"].shape[:2], clip["ori_shape"]) == ((expected,) * 2, (side,) * 2)
    assert [clip["flow"].vectors.mean(), clip["camera"].focal] == pytest.approx([expected] * 2)
