import numpy as np
import pytest
from support import oracles

from mmgvps.evaluation.overlap import Overlap
from mmgvps.evaluation.report import format_report, make_report
from mmgvps.evaluation.tally import Protocol, Tally
from mmgvps.io.classes import load_classes
from mmgvps.structures.panoptic import Runs

THINGS = (1, 7)
SPACE = load_classes([{"id": i, "name": f"c{i}", "isthing": i in THINGS} for i in (0, 1, 4, 7)])


def score(clips, windows=(1, 2, 3, 4), **options):
    protocol, counts = Protocol("test", SPACE, windows, **options), []
    for number, clip in enumerate(clips):
        tally = Tally(str(number), protocol)
        for i, maps in enumerate(zip(*clip, strict=True)):
            tally.add(str(i), Overlap.of(*(Runs.of(np.asarray(m, np.uint32)) for m in maps)))
        counts.append(tally.counts())
    return make_report(counts, protocol)


def rows(*texts):
    """S is stuff, V void, 0 a crowd, another digit a thing, and x thing 2 in another class."""
    codes = {"S": 0, "V": 255, "x": 2 * 256 + 7} | {str(i): 256 * i + 1 for i in range(10)}
    return [[[codes[character] for character in text]] for text in texts]


SWITCH = (rows(*["SSSS1111"] * 6), rows(*["SSSS2222"] * 3, *["SSSS3333"] * 3))


def test_vpq_of_an_id_switch():
    report = score([SWITCH])
    assert [row["VPQ"] for row in report["per_window"].values()] == pytest.approx(
        [100, 86.3636, 83.3333, 66.6667], abs=1e-4
    )
    assert [report[k] for k in ("VPQ", "VPQ_th", "VPQ_st")] == pytest.approx(
        [84.0909, 68.1818, 100], abs=1e-4
    )
    assert report["id_switches"] == [
        {"video": "0", "frame": "3", "class": "c1", "object": 1, "from": 2, "to": 3}
    ]
    assert score([SWITCH], (4, 3, 2, 1)) == report


@pytest.mark.parametrize(
    ("truth", "guess", "counts", "pq"),
    [
        ("SSS22VVVVV", "SSV2222333", [1, 0, 0], 83.3333),
        ("SSSSV", "SSS22", [0, 1, 0], 37.5),
        ("SS0000", "SSS333", [0, 0, 0], 66.6667),
    ],
)
def test_void_and_crowds(truth, guess, counts, pq):
    report = score([(rows(truth), rows(guess))])
    assert [report["per_class"]["c1"][key] for key in ("TP", "FP", "FN")] == counts
    assert report["PQ"] == report["VPQ"] == pytest.approx(pq, abs=1e-4)


@pytest.mark.parametrize(
    ("clip", "expected"),
    [
        (SWITCH, (70.7107, 50, 100, 100)),
        ((rows("SSSS1111"), rows("VSSS1111")), (76.3763, 100, 58.3333, 87.5)),
        ((rows("VVSS1111"), rows("11SS1111")), (81.6497, 66.6667, 100, 100)),
        ((rows("00SS1111"), rows("11SS1111")), (100, 100, 100, 100)),
    ],
)
def test_stq_by_hand(clip, expected):
    report = score([clip])
    assert [report[key] for key in ("STQ", "AQ", "IoU", "mIoU")] == pytest.approx(
        expected, abs=1e-4
    )


def test_a_submissions_id_keeps_its_first_class():
    clip = (rows("1111", "1111"), rows("2222", "xxxx"))
    assert score([clip], (2,), ids_name_tubes=True)["VPQ"] == 100
    assert score([clip], (2,))["VPQ"] == 0


@pytest.mark.parametrize(
    ("text", "expected"),
    [("11", (100, 100, None)), ("SS", (100, None, 100)), ("VV", (None, None, None))],
)
def test_an_empty_group_has_no_value(text, expected):
    report = score([(rows(text, text), rows(text, text))])
    assert (report["VPQ"], report["VPQ_th"], report["VPQ_st"]) == expected
    assert report["per_window"]["3"]["VPQ"] is None
    table = format_report(report)
    assert "test protocol" in table and "windows of 1, 2, 3, 4" in table and "nan" not in table


def random_clip(rng, length):
    palette = np.array([0, 4, 255, 1, 7, 257, 513, 263, 70000 * 256 + 7])
    base = rng.choice(palette, (3, 4)).repeat(2, 0).repeat(3, 1)
    truths = [np.roll(base, rng.integers(2), 1) for _ in range(length)]
    guesses = [
        np.where(rng.random(t.shape) < rng.uniform(0, 0.6), rng.choice(palette), t) for t in truths
    ]
    return truths, guesses


@pytest.mark.parametrize("seed", range(25))
def test_random_clips_equal_the_plain_definitions(seed):
    rng = np.random.default_rng(seed)
    clips = [random_clip(rng, length) for length in (1, 3, 7 if seed else 300)]
    report = score(clips, (1, 2, 4))
    for length in (1, 2, 4):
        counts = [oracles.vpq_counts(*clip, length, THINGS) for clip in clips]
        for class_id in (0, 1, 4, 7):
            tp, fp, fn, iou = sum(each[class_id] for each in counts)
            expected = pytest.approx(100 * iou / (tp + fp / 2 + fn / 2)) if tp + fp + fn else None
            assert report["per_class"][f"c{class_id}"]["per_window"][str(length)] == expected
    assert (report["AQ"] / 100, report["IoU"] / 100) == pytest.approx(oracles.stq(clips, THINGS))
