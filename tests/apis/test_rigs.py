"""Stereo and RGB-D recordings as users have them, through `predict`."""

import json
import subprocess

import cv2
import numpy as np
import pytest
from PIL import Image
from support import trees

from mmgvps import VPSInferencer, read_results
from mmgvps.datasets.readers.synthetic import SyntheticStreet

FRAMES = SyntheticStreet("test", 1, 5, exact=True).videos()[0].frames


@pytest.fixture
def run(tmp_path, cli, monkeypatch):
    """Saves the frames under the names given, and returns each line's metres or the error."""
    monkeypatch.chdir(tmp_path)
    trees.save(tmp_path / "calib.json", {"focal": 0.8 * 384, "baseline": 0.5})

    def run(left, right, *options, fails=False):
        out = f"out{len(list(tmp_path.glob('out*')))}"
        for side, names in (("left", left), ("right", right)):
            for index, name in names.items():
                image = FRAMES[index].image() if side == "left" else FRAMES[index].right()
                trees.save(tmp_path / f"{out}/{side}/{name}.png", image[..., ::-1])
        views = [f"{out}/left", *(["--right", f"{out}/right"] if right else [])]
        options = ["--model", "synthetic", "--calib", "calib.json", *options, "--out", out]
        if error := fails and cli("predict", *views, *options, fails=True):
            return error
        cli("predict", *views, *options)
        return [(r.time, r.camera and r.camera.speed, r.tracks) for r in read_results(out)]

    return run


def numbered(*indices):
    return {index: f"{index:06}" for index in indices}


def test_views_are_paired_by_their_stamps(run):
    def stamped(late, *indices):
        return {i: str(1700000000123456789 + i * 10**8 + late) for i in indices}

    expected = run(numbered(1, 2, 3), numbered(1, 2, 3), "--fps", 10)
    assert run(stamped(0, 1, 2, 3), stamped(40_000, 0, 1, 2, 3), "--fps", 10) == expected
    assert "taken together" in run(stamped(0, 1, 2), stamped(5 * 10**7, 1, 2), fails=True)


def test_a_frame_without_a_partner_has_no_metres(run):
    left, right = (
        {i: f"{1700000000.5 + i / 10:.6f}" for i in own} for own in ((0, 1, 2), (1, 2, 3))
    )
    lines = run(left, right, "--fps", 10, "--model", "street")
    assert [speed is None for _, speed, _ in lines] == [True, True, False]
    assert not any(track.position for track in lines[0][2])


def test_dropped_frames_are_refused_or_timed(run, tmp_path):
    names = numbered(0, 1, 4)
    assert "between 000001 and 000004" in run(names, names, "--fps", 10, fails=True)
    speed = run(numbered(0, 1), numbered(0, 1), "--fps", 10)[1][1]
    dates = "".join(f"2011-09-26 13:04:59.{i + 5}00000000\r\n" for i in range(5))
    for text in ("# seconds\n7.0\n7.1\n7.4\n", dates):  # of the frames kept, and of all
        lines = run(names, names, "--timestamps", trees.save(tmp_path / "times.txt", text))
        assert [time for time, *_ in lines] == [0, 0.1, 0.4]
        assert lines[2][1] == pytest.approx(speed, rel=0.05)
    for text, cause in (
        ("0\n1", "2 times for 3"),
        ("0\n2\n1", "must rise"),
        ("0\n100\n400", "cannot be seconds"),
        ("0\nsoon\n1", "soon"),
    ):
        error = run(names, names, "--timestamps", trees.save(tmp_path / "t.txt", text), fails=True)
        assert "t.txt: " in error and cause in error


def test_side_by_side_equals_two_views(run, tmp_path, cli):
    expected = run(numbered(0, 1), numbered(0, 1), "--fps", 10)
    for i in range(2):
        both = np.hstack([FRAMES[i].image(), FRAMES[i].right()])
        trees.save(tmp_path / f"both/{i}.png", both[..., ::-1])
    vps = VPSInferencer("synthetic", calib="calib.json", fps=10)
    assert [r.tracks for r in vps("both", side_by_side=True)] == [line[2] for line in expected]
    swapped = ("out0/right", "--right", "out0/left", "--calib", "calib.json", "--out", "x")
    assert "right and out0/left: the stereo views are swapped" in cli(
        "predict", *swapped, fails=True
    )


@pytest.mark.parametrize("baseline", [None, 0.5])
def test_depth_in_millimetres_needs_its_unit(run, tmp_path, baseline):
    trees.save(tmp_path / "calib.json", {"focal": 0.8 * 384, "baseline": baseline})
    depth = FRAMES[0].depth() * (FRAMES[0].depth() < 65)
    trees.save(tmp_path / "mm/000000.png", (depth * 1000).round(), np.uint16)
    for folder, factor in (("m", 1), ("floats", 1000)):
        (tmp_path / folder).mkdir()
        np.save(tmp_path / f"{folder}/000000.npy", depth * factor)
    expected = [t.position for t in run(numbered(0), {}, "--depth", "m")[0][2] if t.position]
    for folder in ("mm", "floats"):
        assert "--depth-unit" in run(numbered(0), {}, "--depth", folder, fails=True)
        tracks = run(numbered(0), {}, "--depth", folder, "--depth-unit", "mm")[0][2]
        assert np.allclose([t.position for t in tracks if t.position], expected, atol=0.05)
    assert expected


def test_depth_maps_point_clouds_and_the_recording(run, tmp_path):
    rerun = pytest.importorskip("rerun")
    saved = ("--save", "maps", "tracks", "depth", "points", "rerun")
    tracks = run(numbered(0, 1), numbered(0, 1), "--fps", 10, *saved)[1][2]
    depth, true = np.array(Image.open("out0/depth/left/000001.png")) / 256, FRAMES[1].depth()
    assert np.median(np.abs(depth / true - 1)[(depth > 0) & (true > 0)]) < 0.03

    header, _, body = (
        (tmp_path / "out0/points/left/000001.ply").read_bytes().partition(b"end_header\n")
    )
    kinds = {"float": "<f4", "uchar": "u1", "uint": "<u4"}
    rows = [line.split() for line in header.decode().splitlines()]
    points = np.frombuffer(body, [(r[2], kinds[r[1]]) for r in rows if r[0] == "property"])
    assert ["element", "vertex", str(len(points))] in rows
    assert np.median(points["y"][points["class"] == 0]) == pytest.approx(2.1, abs=0.1)  # the road
    track = max(tracks, key=lambda track: track.area)
    own = points[points["track"] == track.id]
    assert [np.median(own[axis]) for axis in "xyz"] == pytest.approx(track.position, abs=0.5)

    tool = [rerun.__path__[0] + "/../rerun_cli/rerun", "rrd", "print", "out0/left.rrd"]
    listing = subprocess.run(tool, capture_output=True, text=True).stdout
    assert all(name in listing for name in ("/overlay", "camera/points", "camera/tracks", "/path"))
    assert "needs depth" in run(numbered(0), {}, *saved, "--model", "street", fails=True)


def test_the_real_pair(data):
    clip = data / "kitti_clip"
    left, right = (
        [cv2.imread(str(path)) for path in sorted((clip / f"{side}/val/0001").iterdir())[:4]]
        for side in ("images", "images_right")
    )
    vps = VPSInferencer(calib=[data / f"cases/ros_{s}.yaml" for s in ("left", "right")], fps=10)
    *_, result = vps(zip(left, right, strict=True))
    near = [track for track in result.tracks if track.position and track.position[2] < 30]
    assert 10.5 < result.camera.speed < 12.5 and len(near) >= 2
    assert all(track.moving is False for track in near if track.velocity)  # all are parked
    assert json.loads(json.dumps(near[0].to_json()))["position_error"][2] > 0

    def nearest(*pair):
        vps.reset()
        return min(track.position[2] for track in vps.step(*pair).tracks if track.position)

    small = (
        cv2.resize(view[0], (496, 150), interpolation=cv2.INTER_AREA) for view in (left, right)
    )
    assert nearest(*small) == pytest.approx(nearest(left[0], right[0]), rel=0.1)
    roll = cv2.getRotationMatrix2D((621, 187), 0.5, 1)
    for pair, cause in (
        ((right[0], left[0]), "swapped"),
        ((left[0], right[1]), "frame"),
        ((left[0], cv2.warpAffine(right[0], roll, (1242, 375))), "rectified"),
    ):
        with pytest.raises(ValueError, match=cause):
            nearest(*pair)
