import cv2
import numpy as np
import pytest
from support import models

from mmgvps import VPSInferencer, read_results
from mmgvps.errors import InputError
from mmgvps.models.trackers.hindsight import Life, revise
from mmgvps.structures.result import Track

RED, BLUE = np.eye(2)


def life(frames, start=0, speed=10, colours=RED, kind=13, score=0.9, scene=0, side=20):
    """A square that moves `speed` pixels a frame from `start`, at ten frames a second."""
    made = Life(scene)
    for frame in frames:
        x = start + speed * frame
        made.add(Track(0, kind, "", score, (x, 0, x + side, side), 1), frame / 10, colours)
    return made


@pytest.mark.parametrize(
    ("change", "joined"),
    [
        ({}, True),
        ({"start": 100}, False),
        ({"speed": -10, "start": 800}, False),  # it starts at the right place, and turns back
        ({"colours": BLUE}, False),
        ({"kind": 11}, False),
        ({"scene": 5}, False),
        ({"side": 40}, False),
        ({"frames": range(60, 70)}, False),
        ({"frames": range(9, 20)}, False),  # both are seen at once
    ],
)
def test_which_tracks_are_joined(change, joined):
    later = life(**{"frames": range(40, 50)} | change)
    assert revise({1: life(range(10)), 7: later})[7][0] == (1 if joined else 7)


def test_a_chain_has_one_id_and_one_class_and_a_track_one_successor():
    lives = {
        1: life(range(5)),
        2: life(range(8, 10)),
        3: life(range(8, 20), 4),
        4: life(range(10, 30)),
    }
    lives[4].votes[14] = 50
    assert revise(lives) == {1: (1, 14), 2: (1, 14), 3: (3, 13), 4: (1, 14)}


def test_a_flicker_goes_unless_the_scene_is_as_short():
    flicker = life(range(3, 5), 500, score=0.4)
    assert revise({1: life(range(10)), 2: flicker}) == {1: (1, 13)}
    assert revise({2: flicker}) == {2: (2, 13)}


def test_predict_joins_what_the_tracker_lost(tmp_path, cli):
    """A scene stands still, and is dark for longer than the tracker waits."""
    clip, frames = models.clip(size=(192, 384)), tmp_path / "drive"
    frames.mkdir()
    for i in range(36):
        cv2.imwrite(str(frames / f"{i:03}.png"), clip["img"] * (not 8 <= i < 28))
    command = ("predict", frames, "--fps", 6)
    ends = []
    for name, *options in (("online",), ("offline", "--offline")):
        cli(*command, "--out", tmp_path / name, *options)
        results = list(read_results(tmp_path / name))
        ends.append([max(results[i].tracks, key=lambda track: track.area).id for i in (7, 35)])
        for result in results:
            assert {*np.unique(result.track_ids)} - {0} == {track.id for track in result.tracks}
    assert ends[1][0] == ends[1][1] == ends[0][0] != ends[0][1]
    assert "--offline" in cli(
        *command, "--out", tmp_path / "x", "--offline", "--resume", fails=True
    )


def test_the_frames_before_a_broken_one_are_kept_and_arrays_are_refused(tmp_path):
    vps, image, results = VPSInferencer(), models.clip()["img"], []
    for i in range(3):
        cv2.imwrite(str(tmp_path / f"{i}.png"), image + i)
    (tmp_path / "3.png").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"3\.png"):
        results.extend(vps(tmp_path, offline=True))
    assert [np.array_equal(r.image, image + i) for i, r in enumerate(results)] == [True] * 3
    with pytest.raises(InputError, match="only once"):
        next(vps([image], offline=True))
