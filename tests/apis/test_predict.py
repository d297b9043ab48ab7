import json
import re
import shutil

import av
import cv2
import numpy as np
import pytest
from PIL import Image
from support import trees

from mmgvps import VPSInferencer
from mmgvps.checkpoints.files import SHIPPED
from mmgvps.cli.main import main
from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.datasets.synthetic.render import street_camera
from mmgvps.errors import InputError
from mmgvps.io.files import append_lines
from mmgvps.io.video_writer import VideoWriter
from mmgvps.structures.label_space import distinct_colour
from mmgvps.visualization.birds_eye import BirdsEye


@pytest.fixture
def drive(tmp_path):
    """Four stereo frames of the synthetic street, as a user's files."""
    for frame in SyntheticStreet("test", 1, 4, exact=True).videos()[0].frames:
        trees.save(tmp_path / f"drive/{frame.name}.png", frame.image()[..., ::-1])
        trees.save(tmp_path / f"right/{frame.name}.png", frame.right()[..., ::-1])
    trees.save(tmp_path / "calib.json", {"focal": 0.8 * 384, "baseline": 0.5})
    return tmp_path / "drive"


def stereo(drive):
    return (
        "--right",
        drive.parent / "right",
        "--calib",
        drive.parent / "calib.json",
        "--model",
        "synthetic",
    )


def read_maps(folder):
    pngs = [np.array(Image.open(path)).astype(int) for path in sorted(folder.iterdir())]
    return [(png[..., 0], 256 * png[..., 1] + png[..., 2]) for png in pngs]


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def frames_in(path):
    with av.open(str(path)) as container:
        return len(list(container.decode(video=0)))


def test_the_demo_scores_an_unseen_clip(tmp_path, cli):
    out = cli("demo", "--out", tmp_path)
    assert float(re.search(r"^all +([\d.]+)", out, re.M)[1]) > 50
    assert len(read_lines(tmp_path / "0000.jsonl")) == frames_in(tmp_path / "0000.mp4") == 50
    assert "exists already" in cli("demo", "--out", tmp_path, fails=True)


def test_the_shipped_weights_are_small():
    assert sorted(SHIPPED) == ["street", "street-large", "synthetic"]
    package = SHIPPED["street"].parents[1]
    assert sum(path.stat().st_size for path in package.rglob("*.safetensors")) < 40e6


def test_predict_and_the_python_api_agree(drive, tmp_path, cli):
    cli(
        "predict", drive, "--out", tmp_path / "out", *stereo(drive), "--fps", 10, "--format", "mots"
    )
    vps = VPSInferencer("synthetic", calib=tmp_path / "calib.json", fps=10)
    maps, lines = (
        read_maps(tmp_path / "out/panoptic_maps/drive"),
        read_lines(tmp_path / "out/drive.jsonl"),
    )
    for _ in range(2):  # each call is a new video
        results = list(vps(drive, tmp_path / "right"))
        assert np.array_equal(maps, [(result.classes, result.track_ids) for result in results])
    for (classes, ids), line in zip(maps, lines, strict=True):
        assert {track["id"] for track in line["tracks"]} == set(np.unique(ids)) - {0} != set()
        for track in line["tracks"]:
            y, x = np.nonzero(ids == track["id"])
            assert (track["area"], track["box"]) == (
                len(x),
                [x.min(), y.min(), x.max() + 1, y.max() + 1],
            )
            assert set(classes[y, x]) == {track["class"]}
    assert any("velocity" in track for track in lines[1]["tracks"])
    assert not any("velocity" in track for track in lines[0]["tracks"])
    assert lines[0]["axes"].startswith("left camera")
    with av.open(str(tmp_path / "out/drive.mp4")) as movie:
        above = next(movie.decode(video=0)).to_ndarray(format="rgb24")[:, 384:].astype(int)
    nearest = min(
        (t for t in lines[0]["tracks"] if "position" in t), key=lambda t: t["position"][2]
    )
    x, y = BirdsEye(192).pixel(*nearest["position"][::2])
    assert above.shape == (192, 192, 3) and y < 190
    assert np.corrcoef(above[y, x], distinct_colour(nearest["id"]))[0, 1] > 0.9
    assert (tmp_path / "out/mots/drive.txt").stat().st_size


def test_position_and_velocity_match_the_scene():
    from mmgvps.datasets.synthetic.scene import make_scene

    street = SyntheticStreet("test", 1, 2, exact=True)
    scene = make_scene([0, 2, 0], 0.2)
    vps = VPSInferencer("synthetic", calib=street_camera(street.size), fps=10)
    for frame in street.videos()[0].frames:
        result = vps.step(frame.image(), depth=frame.depth(), flow=frame.flow and frame.flow())
    cars = [track for track in result.tracks if track.class_name == "car" and track.area > 400]
    assert cars
    for car in cars:
        segment = np.bincount(frame.truth().dense()[result.track_ids == car.id]).argmax()
        body = scene.solids[scene.solids["segment"] == segment][0]
        speed = body["velocity"][2] - scene.speed
        assert car.velocity[2] == pytest.approx(speed, abs=1.0)
        assert car.position[2] == pytest.approx(body["centre"][2] + 0.1 * speed, abs=3)


def test_depth_and_flow_files_replace_the_estimators(tmp_path, cli):
    frames = SyntheticStreet("test", 1, 3, exact=True, direction="forward").videos()[0].frames
    vps, expected = VPSInferencer("synthetic"), []
    for folder in ("depth", "flow"):
        (tmp_path / folder).mkdir()
    for i, frame in enumerate(frames):
        trees.save(tmp_path / f"a/{i}.png", frame.image()[..., ::-1])
        np.save(tmp_path / f"depth/{i}.npy", np.where(frame.depth() > 0, frame.depth(), np.nan))
        flow = frame.flow().vectors if i else None
        if i:
            cv2.writeOpticalFlow(str(tmp_path / f"flow/{i - 1}.flo"), flow)
        result = vps.step(frame.image(), depth=frame.depth(), flow=flow)
        expected.append((result.classes, result.track_ids))
    given = ("--depth", tmp_path / "depth", "--flow", tmp_path / "flow", "--model", "synthetic")
    cli("predict", tmp_path / "a", "--out", tmp_path / "out", *given)
    assert np.array_equal(read_maps(tmp_path / "out/panoptic_maps/a"), expected)
    assert "time" not in read_lines(tmp_path / "out/a.jsonl")[1]
    backward = (
        "predict",
        tmp_path / "a",
        "--out",
        tmp_path / "b",
        *given,
        "--flow-direction",
        "backward",
    )
    assert "2.flo" in cli(*backward, fails=True)


def test_each_input_is_a_video_at_its_own_size(drive, tmp_path, cli):
    image = cv2.imread(str(drive / "000000.png"))
    cv2.imwrite(str(tmp_path / "large.jpg"), cv2.resize(image, (1921, 1079)))
    cv2.imwrite(str(tmp_path / "dot.png"), image[:1, :1])
    with av.open(str(tmp_path / "my vidéo.mp4"), "w") as container:
        stream = container.add_stream("libx264", 25, width=641, height=479, pix_fmt="yuv444p")
        for _ in range(2):
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(cv2.resize(image, (641, 479)), "bgr24"))
            )
        container.mux(stream.encode())
    inputs = [tmp_path / name for name in ("large.jpg", "dot.png", "my vidéo.mp4")]
    cli("predict", *inputs, "--out", tmp_path / "out")
    for name, shapes in (
        ("large", [(1079, 1921)]),
        ("dot", [(1, 1)]),
        ("my vidéo", [(479, 641)] * 2),
    ):
        assert [c.shape for c, _ in read_maps(tmp_path / "out/panoptic_maps" / name)] == shapes
    assert frames_in(tmp_path / "out/my vidéo.mp4") == 2
    assert Image.open(tmp_path / "out/large.overlay.jpg").size == (1921, 1079)
    assert read_lines(tmp_path / "out/my vidéo.jsonl")[1]["time"] == 0.04


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda root: (root / "right/000002.png").unlink(), "right: has 3 frames"),
        (lambda root: (root / "right/000002.png").rename(root / "right/9.png"), "000002"),
        (
            lambda root: trees.save(root / "right/000000.png", np.zeros((9, 9))),
            "right/000000.png: is 9x9",
        ),
        (lambda root: trees.save(root / "drive/000000.png", "text"), "drive/000000.png"),
        (lambda root: trees.save(root / "calib.json", "{"), "calib.json"),
        (lambda root: (root / "drive").rename(root / "gone"), "drive: no such"),
    ],
)
def test_bad_input_is_named_and_overwrites_nothing(drive, tmp_path, cli, spoil, named):
    trees.save(tmp_path / "out/drive.jsonl", "earlier")
    trees.save(tmp_path / "out/panoptic_maps/drive/000000.png", "earlier")
    before = trees.snapshot(tmp_path / "out")
    spoil(tmp_path)
    assert named in cli(
        "predict", drive, "--out", tmp_path / "out", *stereo(drive), "--overwrite", fails=True
    )
    assert trees.snapshot(tmp_path / "out") == before


def test_mistaken_arguments(drive, tmp_path, cli):
    out = ("--out", tmp_path / "out")
    assert "a.mp4" in cli("predict", trees.save(tmp_path / "a.mp4", "text"), *out, fails=True)
    assert "one name" in cli("predict", drive, drive, *out, fails=True)
    assert "--calib" in cli("predict", drive, *out, "--right", drive, fails=True)
    assert "needs depth" in cli("predict", drive, *out, "--model", "synthetic", fails=True)
    assert "street, street-large" in cli("predict", drive, *out, "--model", "stret", fails=True)
    assert "device" in cli("predict", drive, *out, "--device", "abacus", fails=True)
    assert not trees.snapshot(tmp_path / "out")


def test_the_overlay_never_replaces_its_input(tmp_path, cli):
    writer = VideoWriter(tmp_path / "a.mp4", 10)
    writer.write(np.zeros((64, 64, 3), np.uint8))
    writer.close()
    before = trees.snapshot(tmp_path)
    assert "this input" in cli(
        "predict", tmp_path / "a.mp4", "--out", tmp_path, "--overwrite", fails=True
    )
    assert trees.snapshot(tmp_path) == before


def test_an_earlier_run_is_replaced_only_whole_and_when_asked(drive, tmp_path, cli):
    out = tmp_path / "out"
    command = ("predict", drive, "--out", out)
    cli(*command)
    before = trees.snapshot(out)
    assert "exists already" in cli(*command, fails=True)
    trees.save(drive / "000002.png", "corrupt")
    assert "000002.png" in cli(*command, "--overwrite", fails=True)
    assert before.items() <= trees.snapshot(out).items()
    (unfinished,) = out.glob("unfinished-*")
    assert len(read_lines(unfinished / "drive.jsonl")) == frames_in(unfinished / "drive.mp4") == 2

    (drive / "000002.png").unlink()
    cli(*command, "--overwrite")
    assert len(read_maps(out / "panoptic_maps/drive")) == len(read_lines(out / "drive.jsonl")) == 3
    assert not unfinished.exists()


@pytest.mark.parametrize("earlier", ["mots", "vipseg"])
def test_overwriting_leaves_nothing_of_the_old_run_and_all_of_others(drive, tmp_path, cli, earlier):
    out = tmp_path / "out"
    cli("predict", drive, "--out", out, "--format", earlier)
    cli("predict", tmp_path / "right", "--out", out)
    theirs = trees.save(out / "unfinished-x/other.jsonl", "another video's")
    cli("predict", drive, "--out", out, "--overwrite")
    kinds = ("html", "jsonl", "mp4", "tracks.csv")
    kept = {f"{name}.{kind}" for name in ("drive", "right") for kind in kinds}
    assert {p.name for p in out.iterdir()} == {*kept, ".runs", "panoptic_maps", theirs.parent.name}


def test_a_submission_with_other_videos_is_not_replaced(drive, tmp_path, cli):
    options = ("--out", tmp_path / "out", "--format", "vipseg", "--overwrite")
    cli("predict", drive, tmp_path / "right", *options)
    assert "also holds right" in cli("predict", drive, *options, fails=True)


def test_ctrl_c_keeps_the_frames_done(drive, tmp_path, monkeypatch):
    segment, calls = VPSInferencer._segment, []

    def interrupted(self, *arguments):
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return segment(self, *arguments)

    monkeypatch.setattr(VPSInferencer, "_segment", interrupted)
    assert main(["predict", str(drive), "--out", str(tmp_path / "out")]) == 130
    assert (
        len(read_maps(tmp_path / "out/panoptic_maps/drive"))
        == frames_in(tmp_path / "out/drive.mp4")
        == 2
    )


def test_a_corrupt_frame_keeps_all_frames_before_it(drive, tmp_path, cli):
    trees.save(drive / "000003.png", "text")
    assert "000003.png" in cli("predict", drive, "--out", tmp_path / "out", fails=True)
    assert (
        len(read_lines(tmp_path / "out/drive.jsonl")) == frames_in(tmp_path / "out/drive.mp4") == 3
    )


def test_a_full_disk_leaves_only_whole_results(drive, tmp_path, cli):
    resource = pytest.importorskip("resource")
    for number in range(4, 80):
        shutil.copy(drive / f"{number % 4:06}.png", drive / f"{number:06}.png")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (35_000, limits[1]))
    try:
        error = cli("predict", drive, "--out", tmp_path / "out", fails=True)
        append_lines(tmp_path / "lines", ["whole\n"])
        with pytest.raises(InputError, match="lines: File too large"):
            append_lines(tmp_path / "lines", ["x" * 40_000])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert re.search(r"out/.*drive.*: File too large", error)
    lines = read_lines(tmp_path / "out/drive.jsonl")
    assert 0 < len(lines) <= len(read_maps(tmp_path / "out/panoptic_maps/drive"))
    assert frames_in(tmp_path / "out/drive.mp4") >= max(len(lines) - 2, 1)
    assert (tmp_path / "lines").read_text() == "whole\n"


def test_step_takes_frames_as_users_hold_them():
    vps = VPSInferencer()
    grey = trees.shots()[0].left[..., 0]
    expected = vps.step(np.dstack([grey] * 3)).classes
    for image in (grey, grey.astype(np.uint16) * 257, np.dstack([grey] * 4)):
        vps.reset()
        assert np.array_equal(vps.step(image).classes, expected)
    for image, cause in (
        (None, "NoneType"),
        (grey / 255, "float64"),
        (grey[:9], "expected 128x64"),
    ):
        with pytest.raises(InputError, match=cause):
            vps.step(image)


def test_the_street_model_on_real_data(data, tmp_path, cli):
    def report(inputs, truth, *options):
        out = tmp_path / truth
        cli("predict", *inputs, "--out", out)
        cli("eval", data / truth, out, *options, "--json", out / "r.json")
        return json.loads((out / "r.json").read_text())

    stills = sorted((data / "kitti_stills/images/val").iterdir())
    scores = report(stills, "kitti_stills", "--dataset", "kitti-step", "--classes", "cityscapes")
    assert scores["PQ"] > 39 and scores["PQ_st"] > 51 and scores["per_class"]["car"]["PQ"] > 57
    scores = report([data / "kitti_clip/images/val/0001"], "kitti_clip", "--dataset", "kitti-mots")
    assert scores["per_class"]["car"]["VPQ"] > 59


def test_street_large_on_real_data(data, tmp_path, cli):
    stills = sorted((data / "kitti_stills/images/val").iterdir())
    cli("predict", *stills, "--out", tmp_path, "--model", "street-large", "--save", "maps")
    options = ("--dataset", "kitti-step", "--classes", "cityscapes", "--json", tmp_path / "r.json")
    cli("eval", data / "kitti_stills", tmp_path, *options)
    scores = json.loads((tmp_path / "r.json").read_text())
    assert scores["PQ_st"] > 57 and scores["per_class"]["car"]["PQ"] > 60
