"""Resuming, batches, several processes and live sources."""

import os
import socket
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import torch
from support import trees, videos

from mmgvps import VPSInferencer, progress, read_results
from mmgvps.apis import writing
from mmgvps.apis.recording import Recording
from mmgvps.cli.main import main
from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.errors import InputError
from mmgvps.models.trackers.base import Tracks
from mmgvps.models.trackers.motion import MotionTracker
from mmgvps.parallel import Share

PREDICT = [sys.executable, "-c", "from mmgvps.cli.main import main; exit(main())", "predict"]


@pytest.fixture
def stop(monkeypatch):
    """Runs `predict` with a snapshot at every frame, and interrupts it after some frames."""
    monkeypatch.setattr(writing, "SNAPSHOT_EVERY", 0)
    segment = VPSInferencer._segment

    def stop(frames, *arguments):
        calls = []

        def counted(*inputs):
            if len(calls) == frames:
                raise KeyboardInterrupt
            calls.append(None)
            return segment(*inputs)

        with monkeypatch.context() as patch:
            patch.setattr(VPSInferencer, "_segment", counted)
            assert main(["predict", *map(str, arguments)]) == (0 if frames is None else 130)
        return len(calls)

    return stop


def stored(folder):
    return {name: data for name, data in trees.snapshot(folder).items() if name.suffix != ".mp4"}


@pytest.mark.parametrize("kind", ["video", "stereo"])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, stop, kind):
    options = [videos.encode(tmp_path / "a.mp4", 34, g="8"), "--every", 2, "--start", 0.08]
    options += ["--format", "coco"]
    if kind == "stereo":  # a model with fusion, and metres
        for frame in SyntheticStreet("test", 1, 16).videos()[0].frames:
            trees.save(tmp_path / f"a/{frame.name}.png", frame.image()[..., ::-1])
            trees.save(tmp_path / f"right/{frame.name}.png", frame.right()[..., ::-1])
        calib = trees.save(tmp_path / "calib.json", {"focal": 0.8 * 384, "baseline": 0.5})
        options = [tmp_path / "a", "--right", tmp_path / "right", "--calib", calib, "--fps", 10]
        options += ["--model", "synthetic", "--format", "mots"]
    assert stop(None, *options, "--out", tmp_path / "whole") == 16
    options += ["--out", tmp_path / "broken", "--resume"]
    stop(2, *options)  # before any snapshot
    stop(8, *options)
    with (tmp_path / "broken/a.jsonl").open("a") as file:
        file.write('{"format": 1, "fra')
    stop(7, *options)
    assert stop(None, *options) == 16 - (8 - 4) - (7 - 4)
    assert stored(tmp_path / "broken") == stored(tmp_path / "whole")
    ours, theirs = (videos.shown(tmp_path / f"{name}/a.mp4") for name in ("broken", "whole"))
    for (time_, picture), (true_time, true) in zip(ours, theirs, strict=True):
        assert time_ == true_time and np.abs(picture.astype(int) - true).mean() < 8
    assert stop(None, *options) == 0


def test_resuming_refuses_other_settings_and_foreign_files(tmp_path, stop, cli):
    options = (videos.encode(tmp_path / "a.mp4", 8), "--out", tmp_path / "out", "--resume")
    stop(6, *options)
    before = trees.snapshot(tmp_path / "out")
    assert "another min-score" in cli("predict", *options, "--min-score", 0.9, fails=True)
    assert trees.snapshot(tmp_path / "out") == before

    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"stream": Trap()}, tmp_path / "out/.runs/a.state")
    assert "a.state: " in cli("predict", *options, fails=True) and not (tmp_path / "ran").exists()
    (tmp_path / "out/.runs/a.json").unlink()
    assert "exists already" in cli("predict", *options, fails=True)


def test_an_overwriting_run_resumes_and_then_replaces(tmp_path, stop):
    options = (videos.encode(tmp_path / "a.mp4", 8), "--out", tmp_path / "out")
    stop(None, *options, "--every", 4)
    stop(6, *options, "--overwrite")
    assert len(list(read_results(tmp_path / "out"))) == 2
    assert stop(None, *options, "--resume") == 6
    assert len(list(read_results(tmp_path / "out"))) == 8
    assert not list(tmp_path.glob("out/unfinished-*"))


def test_a_video_may_have_more_tracks_than_16_bits_count(tmp_path, monkeypatch):
    monkeypatch.setattr(MotionTracker, "new_state", lambda _: Tracks(next_id=65_535))
    vps, frames = VPSInferencer(), videos.street_frames(2)
    vps.save(frames, tmp_path)
    for ours, true in zip(read_results(tmp_path), vps(frames), strict=True):
        assert np.array_equal(ours.track_ids, true.track_ids) and true.track_ids.max() > 65_535
        assert np.array_equal(ours.classes, true.classes)


def test_a_bad_video_in_a_folder_does_not_stop_the_others(tmp_path, cli):
    (tmp_path / "day").mkdir()
    trees.save(tmp_path / "day/a.mp4", "text")
    whole = videos.encode(tmp_path / "day/b.mkv", 20, g="2").read_bytes()
    (tmp_path / "day/b.mkv").write_bytes(whole[: len(whole) // 4])
    videos.encode(tmp_path / "day/c.MOV", 2)
    trees.save(tmp_path / "day/notes.txt", "text")
    error = cli("predict", tmp_path / "day", "--out", tmp_path / "out", fails=True)
    assert "2 of 3 inputs failed" in error and "a.mp4" in error
    assert len(list(read_results(tmp_path / "out", "c"))) == 2
    with pytest.raises(InputError, match="holds the tracks of b, c"):
        next(read_results(tmp_path / "out"))


@pytest.mark.parametrize(
    ("variables", "share"),
    [
        ("RANK=1 WORLD_SIZE=4 LOCAL_RANK=1 SLURM_PROCID=0 SLURM_NTASKS=1", Share(1, 4, 1)),
        (
            "SLURM_PROCID=5 SLURM_NTASKS=8 SLURM_LOCALID=1 SLURM_JOB_ID=7 SLURM_STEP_ID=0",
            Share(5, 8, 1),
        ),
        ("SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_JOB_ID=7", Share()),  # a batch script itself
    ],
)
def test_a_process_knows_its_share(monkeypatch, variables, share):
    for variable in variables.split():
        monkeypatch.setenv(*variable.split("="))
    assert Share.of_this_process() == share


def test_torchrun_shares_the_videos(tmp_path):
    inputs = [videos.encode(tmp_path / f"{name}.mp4", 2) for name in "abc"]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    done = subprocess.run(
        [*launcher, *PREDICT, *inputs, "--out", tmp_path / "out"], capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert b"Process 2 of 2 takes 1 of 3" in done.stderr
    assert [len(list(read_results(tmp_path / "out", name))) for name in "abc"] == [2, 2, 2]


def test_a_log_gets_lines_and_no_bar(monkeypatch, capsys):
    for every, lines in ((30, 0), (0, 3)):
        monkeypatch.setattr(progress, "LOG_EVERY", every)
        list(progress.progress(range(2), "a", 2))
        log = capsys.readouterr().err
        assert "\r" not in log and (log.count("\n") >= lines if lines else not log)
    assert "2/2" in log


def test_a_file_on_standard_input_loses_no_frame(tmp_path):
    with videos.encode(tmp_path / "a.ts", 20).open("rb") as file:
        subprocess.run([*PREDICT, "-", "--out", tmp_path], input=file.read(), check=True)
    assert [r.index for r in read_results(tmp_path, "stdin")] == [*range(20)]


def send(opened, count):
    """In a thread, at the video's own pace."""

    def work():
        videos.street_frames(1)
        with opened() as file:
            pace = lambda: time.sleep(0.04)  # noqa: E731
            videos.encode(file, count, "mpegts", after_each=pace, tune="zerolatency")

    threading.Thread(target=work, daemon=True).start()


@pytest.mark.parametrize("keep", [False, True])
def test_a_slow_reader_of_a_live_pipe_drops_frames(tmp_path, keep):
    os.mkfifo(pipe := tmp_path / "camera")
    recording, frames = Recording(pipe, keep_frames=keep), []  # with no writer yet
    send(lambda: pipe.open("wb", buffering=0), 75)
    for frame in recording:
        frames.append(frame)
        time.sleep(0.07 if keep else 0.2)
    assert frames[-1].index == 74 and all(f.time == pytest.approx(f.index / 25) for f in frames)
    assert len(frames) == 75 if keep else len(frames) < 45


def test_an_address_is_read_and_its_secrets_stay_out():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        send(lambda: server.accept()[0].makefile("wb", buffering=0), 5)
        address = f"tcp://user:secret@127.0.0.1:{port}?token=secret"
        recording = Recording(address)
        assert len(list(recording)) == 5 and recording.name == f"127_0_0_1_{port}"
    with pytest.raises(InputError, match=f"^tcp://127.0.0.1:{port}: ") as error:
        list(Recording(address))
    assert "secret" not in str(error.value)
