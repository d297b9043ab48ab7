import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from support import rigs, trees

from mmgvps.errors import InputError
from mmgvps.io.calibration import read_camera
from mmgvps.structures.camera import Camera

RAW = replace(rigs.CAMERA, size=rigs.SIZE[::-1], lenses=rigs.lenses())


def matrices(side):
    lens, shift = RAW.lenses[side], [[-side * RAW.focal * RAW.baseline], [0], [0]]
    turn = np.reshape(lens.rotation, (3, 3))
    return lens.matrix, np.array([lens.distortion]), turn, np.hstack([rigs.PINHOLE, shift])


def ros(path, side, echo=False):
    names = [
        "camera_matrix",
        "distortion_coefficients",
        "rectification_matrix",
        "projection_matrix",
    ]
    values = {"image_width": 576, "image_height": 288}
    for name, matrix in zip(names, matrices(side), strict=True):
        values[name] = {"rows": len(matrix), "data": matrix.ravel().tolist()}
    if echo:
        values = {short: values[name]["data"] for short, name in zip("kdrp", names, strict=True)}
        values |= {"width": 576, "height": 288}
    return trees.save(path, yaml.dump(values | {"distortion_model": "plumb_bob"}) + "---\n" * echo)


def opencv(path, **values):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for key, value in values.items():
        storage.write(key, value)
    storage.release()
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        trees.kitti_calibration(),
        trees.kitti_calibration().replace("\n", "  \r\n\r\n").replace(":", ""),
        "calib_time: 09-Jan-2012 13:57:47\n" + trees.kitti_calibration().replace("P", "P_rect_0"),
        trees.kitti_calibration().split("\n", 2)[2].replace("P2", "P0").replace("P3", "P1"),
        json.dumps(trees.cityscapes_camera(), indent=2),
        '{"focal": "102.4", "baseline": 0.5, "centre": [63.5, 31.5]}',
    ],
)
def test_calibration_forms(tmp_path, text, encoding):
    (tmp_path / "calib").write_bytes(text.encode(encoding))
    camera = read_camera(tmp_path / "calib")
    assert (camera.focal, camera.baseline, *camera.centre) == pytest.approx(
        (102.4, 0.5, 63.5, 31.5)
    )


@pytest.mark.parametrize("echo", [False, True])
def test_ros_files_in_either_order(tmp_path, echo):
    left, right = (ros(tmp_path / f"{side}.yaml", side, echo) for side in (0, 1))
    assert read_camera(left, right) == read_camera(right, left) == RAW
    assert read_camera(left) == replace(RAW, baseline=None, lenses=RAW.lenses[:1])
    with pytest.raises(InputError, match=r"1\.yaml: is the right camera's"):
        read_camera(right)


def test_real_ros_files_equal_kittis(data):
    ours = read_camera(*(data / f"cases/ros_{side}.yaml" for side in ("left", "right")))
    kitti = read_camera(data / "kitti_clip/calib/0001.txt")
    assert ours.baseline == pytest.approx(kitti.baseline)
    assert replace(ours, size=None, baseline=kitti.baseline) == kitti


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
def test_opencvs_intrinsics_and_extrinsics(tmp_path, suffix):
    (m1, d1, r1, p1), (m2, d2, r2, p2) = matrices(0), matrices(1)
    inner = opencv(tmp_path / f"a.{suffix}", M1=m1, D1=d1, M2=m2, D2=d2)
    outer = opencv(tmp_path / f"b.{suffix}", R1=r1, R2=r2, P1=p1, P2=p2)
    assert read_camera(inner, outer) == replace(RAW, size=None)
    outer = opencv(tmp_path / f"b.{suffix}", R=r2.T @ r1, T=r2.T @ [[-0.5], [0], [0]])
    camera = read_camera(inner, outer)
    assert camera.baseline == pytest.approx(0.5)
    left, right = (np.reshape(lens.rotation, (3, 3)) for lens in camera.lenses)
    assert np.allclose(right.T @ left, r2.T @ r1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no known calibration"),
        ("P2: 1 2 3", "no known calibration"),
        ("%YAML:1.0\n---\nM1: [", ""),
        ('{"focal": 7, "baseline": -1}', "positive"),
        ('{"focal": 700, "baseline": 540}', "cannot be in metres"),
        ('{"focal": 700, "baseline": 0.5, "center": [1, 2]}', "the key center"),
        ('{"focal": 700, "baseline": 0.5, "centre": [NaN, 2]}', "needs numbers"),
        (
            trees.kitti_calibration().replace("P2", "P9").replace("P3", "P2").replace("P9", "P3"),
            "right",
        ),
    ],
)
def test_bad_calibration_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"calib\.txt: .*{cause}"):
        read_camera(trees.save(tmp_path / "calib.txt", text))


def test_another_resolution_is_scaled_or_refused():
    camera = Camera(700, 0.5, (609.5, 172.5), offset=10)
    assert camera.fitted((375, 1242)) == camera
    stated = replace(camera, size=(1242, 375))
    assert stated.fitted((188, 621)) == Camera(350, 0.5, (304.5, 86), offset=5)
    for bad, shape, cause in (
        (camera, (150, 496), "another resolution"),
        (camera, (750, 2484), "another resolution"),
        (stated, (300, 1242), "no resized copy"),
        (Camera(4.2, 0.5), (375, 1242), "cannot be in pixels"),
    ):
        with pytest.raises(InputError, match=cause):
            bad.fitted(shape)


def test_depth_from_disparity():
    assert Camera(700, 0.5).depth(np.array([0, 35, 7.0])).tolist() == [0, 10, 50]
    assert Camera(700, 0.5, offset=7).depth(np.array([0, 42, 7.0])).tolist() == [0, 10, 0]
    with pytest.raises(InputError, match="no baseline"):
        Camera(700).depth(np.ones(1))
