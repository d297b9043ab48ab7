"""Several videos at once, their times, their cuts, and the process that they run in."""

import json
import signal
import subprocess
import sys
import time
from itertools import pairwise

import av
import numpy as np
import pytest
import torch
from support import models, trees

from mmgvps import VPSInferencer
from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.datasets.synthetic.render import street_camera
from mmgvps.errors import InputError
from mmgvps.geometry.cuts import CutDetector
from mmgvps.io.video import Footage
from mmgvps.io.video_writer import VideoWriter


def street(frames=4, **options):
    return [video.frames for video in SyntheticStreet("test", 2, frames, **options).videos()]


def stereo_model(**options):
    return VPSInferencer("synthetic", calib=street_camera((192, 384)), **options)


def test_each_iteration_has_its_own_stream(tmp_path):
    for name, frames in zip("ab", street(), strict=True):
        for frame in frames:
            trees.save(tmp_path / f"{name}/{frame.name}.png", frame.image()[..., ::-1])
            trees.save(tmp_path / f"{name}_right/{frame.name}.png", frame.right()[..., ::-1])
    vps, stepped = stereo_model(fps=10), street()[0]

    def run(name):
        return (result.tracks for result in vps(tmp_path / name, tmp_path / f"{name}_right"))

    alone = [list(run("a")), list(run("b"))]
    steps = (vps.step(frame.image(), frame.right()).tracks for frame in stepped)
    together = list(zip(run("a"), run("b"), steps, strict=True))
    assert together == list(zip(*alone, alone[0], strict=True)) and all(together[-1])


def test_velocities_follow_the_frames_own_times():
    def velocity(interval):
        vps = stereo_model()
        for i, frame in enumerate(street(2, exact=True)[0]):
            flow = frame.flow and frame.flow()
            result = vps.step(frame.image(), depth=frame.depth(), flow=flow, time=5 + i * interval)
        return max(result.tracks, key=lambda track: track.area).velocity[2]

    assert abs(velocity(0.1)) > 0.3 and velocity(0.4) == pytest.approx(velocity(0.1) / 4, abs=0.01)
    with pytest.raises(InputError, match="must rise"):
        velocity(0)


def test_the_lines_and_the_overlay_keep_a_varying_rate(tmp_path, cli):
    times, movie = [0, 0.1, 1.1, 1.2], VideoWriter(tmp_path / "a.mp4", 10)
    for frame, stamp in zip(street()[0], times, strict=True):
        movie.write(frame.image(), stamp)
    movie.close()
    for out, options, expected in (("own", (), times), ("set", ("--fps", 2), [0, 0.5, 1, 1.5])):
        cli("predict", tmp_path / "a.mp4", "--out", tmp_path / out, *options)
        lines = (tmp_path / out / "a.jsonl").read_text().splitlines()
        assert [json.loads(line)["time"] for line in lines] == expected
        assert [f.time for f in Footage(tmp_path / out / "a.mp4")] == pytest.approx(expected)


def test_no_id_crosses_a_cut():
    vps, (first, second) = stereo_model(fps=10), street()
    results = [vps.step(frame.image(), frame.right()) for frame in first + second]
    ids = [{track.id for track in result.tracks} for result in results]
    assert [bool(a & b) for a, b in pairwise(ids)] == [True] * 3 + [False] + [True] * 3
    assert min(ids[4]) > max(set().union(*ids[:4]))
    assert not any(track.velocity for track in results[4].tracks)


def test_real_cuts_are_found_and_driving_is_none(data):
    clip = [frame.image() for frame in Footage(data / "kitti_clip/images/val/0001")]
    stills = [next(iter(Footage(path))).image() for path in sorted(data.glob("*/images/val/*"))]
    other = next(image for image in stills[1:] if image.shape == clip[0].shape)
    darker, black = (clip[3] * 0.4).astype(np.uint8), np.zeros_like(other)
    for images, cuts in (
        (clip, []),
        (clip[::3], []),
        ([*clip[:3], darker, black, *clip[4:7]], []),
        ([*clip[:5], other, other, black, *clip[5:]], [5, 8]),
    ):
        is_cut = CutDetector()
        assert [i for i, image in enumerate(images) if is_cut(image)] == cuts


def test_a_tracker_that_gives_id_0_is_an_error(monkeypatch):
    vps, frame = stereo_model(), street()[0][0]
    monkeypatch.setattr(
        vps._state.stream.tracker, "update", lambda _, __, found: np.arange(len(found.things))
    )
    with pytest.raises(InputError, match="KernelFlowTracker gave the ids \\[0, "):
        vps.step(frame.image(), frame.right())


def test_the_library_leaves_its_host_alone(monkeypatch):
    from mmgvps.deploy import cuda_graph

    monkeypatch.setattr("mmgvps.allocator._LIBC", object())  # any call would fail
    state = torch.random.get_rng_state()
    VPSInferencer().step(street()[0][0].image())
    assert torch.random.get_rng_state().equal(state)
    with torch.backends.cudnn.flags(enabled=False, deterministic=True), cuda_graph._benchmarking():
        cudnn = torch.backends.cudnn
        assert (cudnn.enabled, cudnn.deterministic, cudnn.benchmark) == (False, True, False)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_what_a_stopped_run_wrote_plays(tmp_path, ending):
    movie, image = VideoWriter(tmp_path / "a.mp4", 10), street()[0][0].image()
    for _ in range(500):
        movie.write(image)
    movie.close()
    script = "import sys; from mmgvps.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "predict", tmp_path / "a.mp4", "--out", tmp_path / "o"]
    lines = tmp_path / "o/a.jsonl"
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None and not (lines.exists() and lines.read_text().count("\n") > 5):
            time.sleep(0.05)
        run.send_signal(ending)
    with av.open(str(tmp_path / "o/a.mp4")) as overlay:
        lacking = lines.read_text().count("\n") - len(list(overlay.decode(video=0)))
    assert run.returncode and 0 <= lacking <= (0 if ending == signal.SIGTERM else 2)


def test_street_large_fetches_its_vit_and_finds_the_road():
    clip = models.clip(size=(192, 384))
    road = clip["truth"].dense() == 0
    assert (VPSInferencer("street-large").step(clip["img"]).classes[road] == 0).mean() > 0.8
