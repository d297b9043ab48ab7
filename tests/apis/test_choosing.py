"""Choosing frames and results, and taking them away."""

import csv
import os
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image
from support import trees, videos

from mmgvps import VPSInferencer, read_results
from mmgvps.apis.recording import Recording
from mmgvps.errors import InputError
from mmgvps.io import video_file
from mmgvps.structures.choice import Stretch
from mmgvps.structures.label_space import LabelSpace


@pytest.fixture(scope="module")
def vps():
    return VPSInferencer()


@pytest.fixture
def drive(tmp_path):
    return videos.encode(tmp_path / "drive.mp4", 6)


def same(ours, theirs):
    fields = [[(r.name, r.index, r.time, r.tracks) for r in side] for side in (ours, theirs)]
    maps = [[r.segments.dense() for r in side] for side in (ours, theirs)]
    return fields[0] == fields[1] and np.array_equal(*maps) and any(r.tracks for r in ours)


@pytest.mark.parametrize(
    ("name", "options", "skips"),
    [
        ("a.mp4", {"g": "10"}, True),
        ("a.mkv", {"g": "10", "x264-params": "open-gop=1:b-adapt=0:scenecut=0"}, True),
        ("a.ts", {"g": "10"}, True),
        ("a.h264", {"g": "10", "bf": "0"}, True),
        ("a.avi", {"g": "10", "codec": "mpeg4"}, True),
        ("a.avi", {"g": "10", "bf": "2"}, False),
    ],
)
def test_a_stretch_has_the_whole_videos_frames(tmp_path, monkeypatch, name, options, skips):
    path, decoded = videos.encode(tmp_path / name, 60, **options), []
    whole, decode = list(Recording(path)), video_file.VideoFile._decode
    monkeypatch.setattr(
        video_file.VideoFile,
        "_decode",
        lambda *arguments: (decoded.append(None) or frame for frame in decode(*arguments)),
    )
    for first in (1, 29, 30, 31, 45):
        decoded.clear()
        chosen = list(Recording(path, stretch=Stretch(first / 25, (first + 7) / 25, 3)))
        assert [f.index for f in chosen] == [first, first + 3, first + 6]
        for frame in chosen:
            true = whole[frame.index]
            assert (frame.name, frame.time) == (true.name, true.time)
            assert np.array_equal(frame.image, true.image)
    assert (len(decoded) < 22) == skips


def test_the_command_python_and_the_reader_agree(drive, tmp_path, cli):
    choice = {"start": 0.04, "end": 0.2, "every": 2}
    options = [word for key, value in choice.items() for word in (f"--{key}", value)]
    cli("predict", drive, "--out", tmp_path / "a", *options, "--only", "car", "Road")
    vps = VPSInferencer(only=["car", "road"])
    results, stored = list(vps(drive, **choice)), list(read_results(tmp_path / "a", video=drive))
    assert [(r.name, r.time) for r in results] == [("000001", 0.04), ("000003", 0.12)]
    assert same(stored, results) and np.array_equal(stored[1].plot(), results[1].plot())
    assert set(np.unique(results[0].classes)) == {0, 13, 255}
    assert [time for time, _ in videos.shown(tmp_path / "a/drive.mp4")] == [0, 0.08]
    vps.save(drive, tmp_path / "b", **choice)
    assert trees.snapshot(tmp_path / "b") == trees.snapshot(tmp_path / "a")

    buffer = np.empty((192, 384, 3), np.uint8)
    refilled = (np.copyto(buffer, image) or buffer for _, image in videos.shown(drive))
    assert same(list(VPSInferencer(only=["car", "road"], fps=25)(refilled, **choice)), results)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--start", 9), "no frame between"),
        (("--start", 2, "--end", 1), "before end"),
        (("--every", 0), "every from 1"),
        (("--only", "cat"), "cat: not among"),
        (("--min-score", 50), "from 0 to 1"),
        (("--ignore", "square.png"), "does not fit"),
        (("--ignore", "white.png"), "white.png: must be white where"),
    ],
)
def test_a_mistaken_choice_writes_nothing(drive, tmp_path, cli, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    trees.save(tmp_path / "square.png", np.eye(50) * 255)
    trees.save(tmp_path / "white.png", np.full((192, 384), 255))
    assert cause in cli("predict", drive, "--out", "out", *options, fails=True)
    assert not trees.snapshot(tmp_path / "out")


def test_frames_without_times_have_no_stretch(vps):
    with pytest.raises(InputError, match="--fps"):
        list(vps(videos.street_frames(2), start=1))


def test_the_least_score_works_both_ways(vps):
    (image,) = videos.street_frames(1)
    (usual,) = vps(image)
    limit = np.median([track.score for track in usual.tracks])
    (strict,), (lax,) = (VPSInferencer(min_score=score)(image) for score in (limit, 0.02))
    assert (
        strict.tracks == [track for track in usual.tracks if track.score >= limit] != usual.tracks
    )
    assert set(strict.classes[strict.classes != usual.classes]) == {255}
    assert len(lax.tracks) > len(usual.tracks)


@pytest.mark.parametrize("kind", ["grey", "ones", "painted", "smaller"])
def test_an_ignored_part_is_void_and_holds_no_track(vps, tmp_path, kind):
    (image,), mask = videos.street_frames(1), np.zeros((192, 384), bool)
    (usual,) = vps(image)
    x1, y1, x2, y2 = np.array(max(usual.tracks, key=lambda track: track.area).box) // 2 * 2
    mask[y1:y2, x1:x2] = True
    pixels = {
        "grey": mask * 255,
        "ones": mask,
        "painted": np.dstack([0 * image, mask * 255]),
        "smaller": mask[::2, ::2] * 255,
    }
    (result,) = VPSInferencer(ignore=trees.save(tmp_path / "mask.png", pixels[kind]))(image)
    assert set(result.classes[mask]) == {255} and len(result.tracks) < len(usual.tracks)
    stuff = ~mask & (usual.track_ids == 0)
    assert np.array_equal(result.classes[stuff], usual.classes[stuff])
    assert [track.id for track in sorted(result.tracks, key=lambda t: t.id)] == [
        *range(1, len(result.tracks) + 1)
    ]


@pytest.mark.parametrize(
    ("save", "files"),
    [
        ("maps", ["panoptic_maps"]),
        ("tracks", ["drive.jsonl", "drive.tracks.csv"]),
        ("overlay", ["drive.mp4"]),
    ],
)
def test_only_what_is_wanted_is_saved(vps, drive, tmp_path, save, files):
    vps.save(drive, tmp_path / "out", save=[save], end=0.08)
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == files


def test_a_still_gives_a_picture_with_a_legend(vps, tmp_path):
    still = trees.save(tmp_path / "a.jpg", videos.street_frames(1)[0][..., ::-1])
    vps.save(still, tmp_path)
    picture = np.array(Image.open(tmp_path / "a.overlay.jpg")).astype(int)
    assert picture.shape == (192, 384, 3) and not (tmp_path / "a.mp4").exists()
    (result,) = vps(still)
    legend = result.plot()[(result.plot() != result.plot(legend=False)).any(2)]
    shown = {tuple(colour[::-1]) for colour in legend.tolist()}
    assert {c.colour for c in vps.label_space.categories if not c.is_thing} <= shown
    assert np.abs(picture[..., ::-1] - result.plot()).mean() < 8


def test_masks_polygons_and_counting(vps):
    supervision = pytest.importorskip("supervision")
    (result,) = vps(videos.street_frames(1))
    masks, detections = result.masks(), result.to_supervision()
    for track, mask, polygons in zip(result.tracks, masks, result.polygons(), strict=True):
        assert np.array_equal(mask, result.track_ids == track.id)
        filled = cv2.fillPoly(np.zeros(mask.shape, np.uint8), polygons, 1)
        assert filled[mask].all() and filled.sum() < 1.2 * track.area
    assert detections.area.tolist() == [track.area for track in result.tracks] != []
    assert detections.tracker_id.tolist() == [track.id for track in result.tracks]
    zone = supervision.PolygonZone(np.array([[0, 0], [192, 0], [192, 200], [0, 200]]))
    left = [track.box[0] + track.box[2] <= 384 for track in result.tracks]
    assert zone.trigger(result.to_supervision(masks=False)).tolist() == left
    assert not len(next(vps([np.zeros((64, 64), np.uint8)])).to_supervision())


@pytest.fixture
def odd_names(drive, tmp_path):
    """A run whose video and car class have names that are code."""
    vps, name = VPSInferencer(), '=1+1 <img src=x onerror="document.title=7"> é'
    records = vps.label_space.to_records()
    records[13]["name"] = name
    vps.label_space = LabelSpace.from_records(records)
    drive = drive.rename(tmp_path / "<b>a&b #1?'\".mp4")
    vps.save(drive, tmp_path / "out", start=0.04)
    return tmp_path / "out", drive.stem, name


def test_the_table_of_tracks(odd_names):
    out, video, name = odd_names
    with (out / f"{video}.tracks.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    seen = [(r.time, track) for r in read_results(out) for track in r.tracks]
    assert [int(row["id"]) for row in rows] == sorted({track.id for _, track in seen})
    for row in rows:
        times, scores = zip(*((t, x.score) for t, x in seen if x.id == int(row["id"])), strict=True)
        numbers = [float(row[key]) for key in ("first_time", "last_time", "frames", "mean_score")]
        assert numbers == pytest.approx(
            [times[0], times[-1], len(times), np.mean(scores)], abs=1e-4
        )
    assert f"'{name}" in {row["class_name"] for row in rows}


def test_the_page_in_a_browser(odd_names, tmp_path):
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver):
        pytest.skip("needs chromium and chromedriver")
    from selenium import webdriver
    from selenium.webdriver.support.wait import WebDriverWait

    (out, video, name), options = odd_names, webdriver.ChromeOptions()
    options.binary_location = browser
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in [*flags.split(), f"user-data-dir={tmp_path / 'profile'}"]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as page:

        def movie(field):
            return page.execute_script(f"return document.querySelector('video').{field}")

        page.get((out / f"{video}.html").as_uri())
        WebDriverWait(page, 30).until(lambda _: movie("readyState") >= 2)
        assert (page.title, movie("videoWidth")) == (video, 384)
        assert not page.find_elements("css selector", "img, b")
        first = {}
        for result in read_results(out):
            for track in result.tracks:
                first.setdefault(track.id, result.time - 0.04)
        with (out / f"{video}.tracks.csv").open(encoding="utf-8-sig") as file:
            cars = sum(row["class"] == "13" for row in csv.DictReader(file))
        assert f"{name} {cars}" in page.find_element("id", "counts").text
        buttons = page.find_elements("css selector", ".lane button")
        assert len(buttons) == len(first)
        for button, id_ in ((buttons[-1], max(first)), (buttons[0], min(first))):
            page.execute_script("document.querySelector('video').currentTime = 0.15")
            button.click()
            WebDriverWait(page, 30).until(lambda _: not movie("seeking"))
            assert movie("currentTime") == pytest.approx(first[id_], abs=0.01)
