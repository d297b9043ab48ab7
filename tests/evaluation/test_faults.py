"""Where VPQ is lost, by hand: one car of four pixels on a road, in two frames."""

import numpy as np
import pytest

from mmgvps.evaluation.overlap import Overlap
from mmgvps.evaluation.report import format_report, make_report
from mmgvps.evaluation.tally import Protocol, Tally
from mmgvps.io.classes import NAMED
from mmgvps.structures.panoptic import Runs, segments_of

PROTOCOL = Protocol("", NAMED["synthetic"], (2,))
TRUTH = "1111000000"


def counts(*guesses, video="v", truth=TRUTH):
    def runs(row):
        tracks = np.array([list(map(int, row))])
        return Runs.of(segments_of(13 * (tracks > 0), tracks))

    tally = Tally(video, PROTOCOL)
    for i, guess in enumerate(guesses):
        tally.add(str(i), Overlap.of(runs(truth), runs(guess)))
    return tally.counts()


@pytest.mark.parametrize(
    ("guesses", "lost"),
    [
        (["5555000000"] * 2, [0, 0, 0, 0]),
        (["0000000000"] * 2, [100, 0, 0, 0]),
        (["5555000070"] * 2, [0, 100 / 3, 0, 0]),
        (["5550000000"] * 2, [0, 0, 25, 0]),
        (["5555000000", "6666000000"], [0, 0, 0, 100]),
        (["5550000000", "6660000000"], [0, 0, 25, 75]),
        (["5555000000", "0006660000"], [100 / 3, 200 / 3, 0, 0]),  # 6 is mostly on the road
    ],
)
def test_each_fault_has_its_share(guesses, lost):
    report = make_report([counts(*guesses)], PROTOCOL)
    assert list(report["lost"]["VPQ_th"]) == ["missed", "false", "badly_cut", "wrongly_linked"]
    assert list(report["lost"]["VPQ_th"].values()) == pytest.approx(lost)


@pytest.mark.parametrize("seed", range(20))
def test_the_shares_and_the_score_add_up(seed):
    lot = np.random.default_rng(seed)
    rows = ["".join(map(str, np.sort(lot.integers(4, size=10)))) for _ in range(5)]
    report = make_report([counts(*rows[1:], truth=rows[0])], PROTOCOL)
    for key, shares in report["lost"].items():
        assert report[key] is None or report[key] + sum(shares.values()) == pytest.approx(100)


def test_the_worst_video_and_frame_come_first():
    videos = [counts(TRUTH, TRUTH, video="good"), counts(TRUTH, "0000000770", video="bad")]
    report = make_report(videos, PROTOCOL)
    assert [report["per_video"][name]["VPQ_th"] for name in ("good", "bad")] == [100, 0]
    (worst,) = report["worst_frames"]
    assert (worst["video"], worst["frame"], worst["missed"], worst["false"]) == ("bad", "1", 2, 2)
    assert "worst videos: bad (" in format_report(report)
