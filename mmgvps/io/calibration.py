"""Calibration files: KITTI's, Cityscapes', OpenCV's, ROS's and our own."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml

from mmgvps.errors import InputError
from mmgvps.io.files import blaming, read_text, some
from mmgvps.structures.camera import Camera, Lens

Values = Mapping[str, Any]
OWN_KEYS = ("focal", "baseline", "centre", "size")
_FAULTS = (KeyError, TypeError, IndexError, ZeroDivisionError, yaml.YAMLError, cv2.error)
# The names that OpenCV's samples and its users give to camera N's matrices.
_MATRIX = ("M{}", "K{}", "cameraMatrix{}", "camera_matrix{}")
_DISTORTION = ("D{}", "distCoeffs{}", "dist_coeffs{}", "distortion_coefficients{}")


def read_camera(*paths: Path) -> Camera:
    """From one file, from ROS's one for each camera, or from OpenCV's intrinsics and extrinsics."""
    contents = []
    for path in paths:
        with blaming(path, SystemError, *_FAULTS):  # OpenCV's reader raises the first
            contents.append(_parse(read_text(path)))
    with blaming(source := " and ".join(map(str, paths)), *_FAULTS):
        return replace(_camera(contents), source=source)


def _camera(contents: Sequence[Values]) -> Camera:
    if len(contents) > 2:
        raise InputError("a calibration is one file or two")
    if all("distortion_model" in values for values in contents):
        return _ros(contents)
    first, last = contents[0], contents[-1]
    if len(contents) == 2 and (
        both := first.keys() & last.keys() & {"focal", "camera_matrix", "P2"}
    ):
        raise InputError(f"both have {some(both)}, but only ROS has a file for each camera")
    values = {key: value for content in contents for key, value in content.items()}
    if "intrinsic" in values:
        lens, baseline = values["intrinsic"], values["extrinsic"]["baseline"]
        values = {"focal": lens["fx"], "baseline": baseline, "centre": [lens["u0"], lens["v0"]]}
    if "focal" in values:
        return _own(values)
    return _opencv(values) if _first(values, _MATRIX, 1, "") is not None else _kitti(values)


def _parse(text: str) -> Values:
    if any(mark in text for mark in ("%YAML:", "opencv-matrix", "<opencv_storage")):
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        return {key: _node(storage.getNode(key)) for key in storage.root().keys()}  # noqa: SIM118
    if "distortion_model" in text:
        return next(filter(None, yaml.safe_load_all(text)))  # a topic's echo ends in `---`
    if "{" in text:
        return dict(json.loads(text))
    rows = (line.replace(":", " ").split() for line in text.splitlines())
    return {row[0]: row[1:] for row in rows if row}


def _node(node: cv2.FileNode) -> Any:
    if node.isSeq():
        return [_node(node.at(i)) for i in range(node.size())]
    if node.isMap():
        return None if node.getNode("dt").empty() else node.mat()
    return node.string() if node.isString() else node.real()


def _numbers(value: Any) -> np.ndarray:
    numbers = np.array(value["data"] if isinstance(value, Mapping) else value, float).ravel()
    if not np.isfinite(numbers).all():
        raise InputError(f"has {value!r} where it needs numbers")
    return numbers


def _first(values: Values, names: Sequence[str], *suffixes: Any) -> np.ndarray | None:
    keys = (name.format(suffix) for suffix in suffixes or [""] for name in names)
    return next((_numbers(values[key]) for key in keys if key in values), None)


def _pair(numbers: Any) -> Any:
    x, y = _numbers(numbers).tolist()
    return x, y


def _size(values: Values, *names: str) -> Any:
    sides = [_first(values, [f"image_{side}", side]) for side in ("width", "height")]
    size = _first(values, names) if sides[0] is None else sides
    return None if size is None else tuple(map(round, _pair(size)))


def _own(values: Values) -> Camera:
    if unknown := values.keys() - OWN_KEYS:
        raise InputError(f"has the key {some(sorted(unknown))}; the keys are {some(OWN_KEYS)}")
    values = {key: value for key, value in values.items() if value is not None}
    baseline = float(values["baseline"]) if "baseline" in values else None
    centre = _pair(values["centre"]) if "centre" in values else None
    return Camera(float(values["focal"]), baseline, centre, _size(values, "size"))


def _projected(left: np.ndarray, right: np.ndarray | None, size: Any) -> Camera:
    """From the rectified cameras' 3x4 projection matrices."""
    (fx, _, cx, x), (_, fy, cy, _), _ = left.reshape(3, 4).tolist()
    camera = Camera(fx, None, (cx, cy), size, aspect=fy / fx)
    if right is None:
        return camera
    (other_fx, _, other_cx, other_x), (_, _, other_cy, y), _ = right.reshape(3, 4).tolist()
    if abs(y) > abs(x - other_x):
        raise InputError("the cameras are one above the other, and must be side by side")
    if abs(other_fx / fx - 1) > 1e-4 or abs(other_cy - cy) > 0.1:
        raise InputError("the projection matrices are not those of a rectified pair")
    if other_x >= x:
        raise InputError("the second camera is not to the right of the first")
    return replace(camera, baseline=(x - other_x) / fx, offset=cx - other_cx)


def _with_lenses(camera: Camera, views: Sequence[Sequence[Any]], fisheye: bool = False) -> Camera:
    """`views` hold each raw camera's matrix, distortion and rectifying rotation."""
    lenses, (cx, cy) = [], camera.centre or (0, 0)
    for matrix, distortion, rotation in views:
        fx, _, x, _, fy, y, *_ = _numbers(matrix).reshape(9).tolist()
        terms = tuple(_numbers(() if distortion is None else distortion).tolist())
        if len(terms) not in ((4,) if fisheye else (0, 4, 5, 8, 12, 14)):
            raise InputError(f"has {len(terms)} distortion coefficients, which fit no lens model")
        turn = tuple(_numbers(rotation).reshape(9).tolist())
        lenses.append(Lens((fx, fy), (x, y), terms, turn, fisheye))
    plain = all(
        not (fisheye or any(lens.distortion))
        and np.allclose(lens.rotation, np.eye(3).ravel())
        and np.allclose(
            [*lens.focal, *lens.centre],
            [camera.focal, camera.focal * camera.aspect, cx - i * camera.offset, cy],
        )
        for i, lens in enumerate(lenses)
    )
    return camera if plain else replace(camera, lenses=tuple(lenses))


def _kitti(values: Values) -> Camera:
    """The colour pair or, in a file that lacks it, the grey one. Also OpenCV's P1 and P2 alone."""
    pairs = [("P2", "P3"), ("P_rect_02", "P_rect_03"), ("P0", "P1"), ("P_rect_00", "P_rect_01")]
    for names in [*pairs, ("P1", "P2")]:
        if all(name in values and len(_numbers(values[name])) == 12 for name in names):
            size = _size(values, f"S{names[0][1:]}")
            return _projected(_numbers(values[names[0]]), _numbers(values[names[1]]), size)
    raise InputError(
        "is no known calibration: expected `focal`, OpenCV's or ROS's camera matrices, or KITTI's "
        "3x4 matrices P2 and P3, or P_rect_02 and P_rect_03"
    )


def _ros(contents: Sequence[Values]) -> Camera:
    """The calibrator's files, or `CameraInfo` messages as `echo` prints them."""
    names = {
        "K": "camera_matrix",
        "D": "distortion_coefficients",
        "R": "rectification_matrix",
        "P": "projection_matrix",
    }
    views: list[list[Any]] = [
        [_first(values, (long, short, short.lower())) for short, long in names.items()]
        for values in contents
    ]
    models = {values["distortion_model"] for values in contents}
    if any(view[i] is None for view in views for i in (0, 2, 3)):
        raise InputError(f"needs {some(names.values())}")
    if models != {"equidistant"} and models - {"plumb_bob", "rational_polynomial"}:
        raise InputError(f"has the unknown distortion model {some(sorted(map(str, models)))}")
    views.sort(key=lambda view: -view[3][3])  # the right camera's Tx is negative
    if views[0][3][3] < 0:
        raise InputError("is the right camera's; give the left one's too")
    right = views[1][3] if len(views) == 2 else None
    camera = _projected(views[0][3], right, _size(contents[0]))
    return _with_lenses(camera, [view[:3] for view in views], models == {"equidistant"})


def _opencv(values: Values) -> Camera:
    """What `calibrateCamera`, or `stereoCalibrate` and maybe `stereoRectify`, returned."""
    size = _size(values, "size", "image_size", "imageSize")
    fisheye = bool(values.get("fisheye_model"))
    left: list[Any] = [_first(values, names, 1, "") for names in (_MATRIX, _DISTORTION)]
    right: list[Any] = [_first(values, names, 2) for names in (_MATRIX, _DISTORTION)]
    if right[0] is None:
        camera = _projected(np.pad(left[0].reshape(3, 3), [(0, 0), (0, 1)]), None, size)
        return _with_lenses(camera, [[*left, np.eye(3)]], fisheye)
    if {"R1", "R2", "P1", "P2"} <= values.keys():
        rectified: Sequence[Any] = [values[key] for key in ("R1", "R2", "P1", "P2")]
    elif fisheye:
        raise InputError("a fisheye pair needs R1, R2, P1 and P2")
    else:
        lenses = (left[0].reshape(3, 3), left[1], right[0].reshape(3, 3), right[1])
        sides = size or (round(2 * left[0][2]), round(2 * left[0][5]))
        turn, shift = _numbers(values["R"]).reshape(3, -1), _numbers(values["T"]).reshape(3, 1)
        rectified = cv2.stereoRectify(*lenses, sides, turn, shift)
    camera = _projected(_numbers(rectified[2]), _numbers(rectified[3]), size)
    return _with_lenses(camera, [[*left, rectified[0]], [*right, rectified[1]]], fisheye)
