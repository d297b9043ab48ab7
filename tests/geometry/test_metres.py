"""Geometry on the synthetic street's true masks, so that no model's mistakes take part."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support import rigs
from support.rigs import CAMERA, moment

from mmgvps.datasets.intake import Intake
from mmgvps.datasets.loading import EstimateDepth, EstimateFlow, as_frame
from mmgvps.errors import InputError
from mmgvps.geometry.rigid import Motion
from mmgvps.geometry.scene_flow import SceneFlow
from mmgvps.geometry.velocity import Follower
from mmgvps.geometry.view import STATIC
from mmgvps.structures.frame import Frame

pytestmark = pytest.mark.usefixtures("scope")


class Drive:
    def __init__(self, camera=CAMERA, fps=None):
        self.intake, self.scene, self.camera = Intake(fps, bool(fps), None), SceneFlow(), camera
        matcher = {"type": "SGBM", "reach": 0.2, "shrink": 2}
        self.steps = [EstimateDepth(matcher), EstimateFlow({"type": "DIS"})]

    def step(self, now, tracks=None, **changes):
        """The known fields of each true track."""
        frame = Frame(now.left, now.right, camera=self.camera, time=now.time)
        clip = self.intake.clip(replace(frame, **changes))
        for step in self.steps:
            clip = step(clip)
        ids, numbers = np.unique(now.tracks if tracks is None else tracks, return_inverse=True)
        groups = np.where(numbers, numbers, STATIC).astype(np.uint16)
        self.scene.measure(as_frame(clip), groups, len(ids) - 1)
        return dict(zip(ids[1:].tolist(), self.scene.describe(ids[1:]), strict=True))


def large(now):
    tracks, areas = np.unique(now.tracks, return_counts=True)
    found = tracks[(tracks > 0) & (areas > 1500)].tolist()
    assert len(found) >= 3
    return found


def true_position(now, track):
    y, x = np.nonzero(now.tracks == track)
    points = np.c_[x, y, np.ones(len(x))] @ np.linalg.inv(rigs.PINHOLE).T * now.depth[y, x, None]
    return np.sort(points, 0)[len(x) // 4 : -(len(x) // 4)].mean(0)


def assert_true(found, pose, now, turn=None):
    """`turn` takes the rectified axes to the left camera's."""
    turn, first = np.eye(3) if turn is None else turn, moment(0)
    to_first = turn @ first.turn.T
    assert pose.position == pytest.approx(to_first @ (now.position - first.position), abs=0.12)
    assert np.allclose(pose.rotation, to_first @ now.turn @ turn.T, atol=0.003)
    assert pose.speed == pytest.approx(rigs.SCENE.speed, rel=0.03) and pose.origin == 0
    for track in large(now):
        own, position, velocity = found[track], true_position(now, track), now.velocity(track)
        assert own["position"] == pytest.approx(turn @ position, abs=0.04 * position[2])
        world = now.turn @ position + now.position - first.position
        assert own["world_position"] == pytest.approx(to_first @ world, abs=0.05 * position[2])
        miss = np.abs(own["world_velocity"] - to_first @ velocity)
        assert (miss < 3 * np.array(own["velocity_error"])).all() and miss.max() < 0.7
        assert own["moving"] == (np.linalg.norm(velocity) > 0.5)
        assert own["velocity"][2] == pytest.approx(velocity[2] - rigs.SCENE.speed, abs=1.2)


@pytest.mark.parametrize("depth", [False, True])
def test_the_path_and_the_objects_are_the_scenes(depth):
    drive = Drive(replace(CAMERA, baseline=None) if depth else CAMERA)
    for now in map(moment, range(5)):
        found = drive.step(now, **({"right": None, "depth": now.depth} if depth else {}))
    assert_true(found, drive.scene.pose, now)
    assert {found[track]["moving"] for track in large(now)} == {False, True}
    rows = np.flatnonzero((now.tracks == (track := large(now)[0])).any(1))
    height = (np.ptp(rows) + 1) * found[track]["position"][2] / CAMERA.focal
    assert found[track]["size"][1] == pytest.approx(height, rel=0.25)


@pytest.mark.parametrize("fisheye", [False, True])
def test_raw_views_give_the_same_in_the_raw_cameras_axes(fisheye):
    left, right = rigs.lenses(fisheye)
    drive = Drive(replace(CAMERA, lenses=(left, right)))
    for now in map(moment, range(5)):
        views = {"image": rigs.raw(now.left, left), "right": rigs.raw(now.right, right)}
        found = drive.step(now, rigs.raw(now.tracks, left, cv2.INTER_NEAREST), **views)
    seen = {track: fields for track, fields in found.items() if fields}
    now = rigs.Moment(now.time)
    edge = np.ones(rigs.SIZE, bool)
    edge[25:-25, 50:-50] = False  # the raw views see less
    for track in np.unique(now.tracks[edge])[1:]:
        now.tracks[now.tracks == track] = 0
    assert_true(seen, drive.scene.pose, now, np.reshape(left.rotation, (3, 3)).T)


def test_a_raw_calibration_also_takes_rectified_views():
    drives = Drive(replace(CAMERA, lenses=rigs.lenses())), Drive()
    assert drives[0].step(moment(0)) == drives[1].step(moment(0)) != {}


def test_principal_points_may_differ():
    now = moment(0)
    moved = cv2.warpAffine(now.right, np.float32([[1, 0, 30], [0, 1, 0]]), rigs.SIZE[::-1])
    found = Drive(replace(CAMERA, offset=-30)).step(now, right=moved)
    for track in large(now):
        assert found[track]["position"][2] == pytest.approx(true_position(now, track)[2], rel=0.04)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda now, _: {"image": now.right, "right": now.left}, "swapped"),
        (lambda now, _: {"right": rigs.turned(now.right, 0, 0, 0.7)}, "badly rectified"),
        (lambda now, _: {"right": rigs.turned(now.right, 0.5, 0, 0)}, "badly rectified"),
        (lambda now, _: {"right": rigs.turned(now.right, 0, 1, 0)}, "turned sideways"),
        (lambda now, _: {"right": rigs.turned(now.right, 0, -0.7, 0)}, "turned sideways"),
        (lambda _, later: {"right": later.right}, "a frame"),
        (lambda now, _: {"right": now.left}, "the same image"),
    ],
)
def test_a_false_rig_is_refused(spoil, cause):
    drive = Drive()
    with pytest.raises(InputError, match=cause):
        for i in range(2):
            drive.step(moment(i), **spoil(moment(i), moment(i + 1)))


def test_a_rig_that_slips_later_is_refused():
    drive = Drive()
    drive.step(moment(0))
    with pytest.raises(InputError, match="badly rectified"):
        drive.step(moment(1), right=rigs.turned(moment(1).right, 0.5, 0, 0))


@pytest.mark.parametrize(("share", "found"), [(0.13, True), (0.3, False)])
def test_what_is_near_is_right_or_has_no_position(share, found):
    now, shift = moment(0), round(share * rigs.SIZE[1])
    right = cv2.warpAffine(now.left, np.float32([[1, 0, -shift], [0, 1, 0]]), rigs.SIZE[::-1])
    depths = [f["position"][2] for f in Drive().step(now, right=right).values() if f]
    assert depths == pytest.approx([CAMERA.focal * 0.5 / shift] * len(depths), rel=0.02)
    assert bool(depths) == found


def test_dropped_frames_need_their_times():
    timed, steady = Drive(), Drive(fps=10)
    for i in (0, 1, 2):
        timed.step(moment(i)), steady.step(moment(i))
    assert_true(timed.step(moment(4)), timed.scene.pose, moment(4))
    with pytest.raises(InputError, match="dropped; give their times with --timestamps"):
        steady.step(moment(4))


def test_the_path_goes_on_across_a_blank_frame_and_anew_after_many():
    drive, black = Drive(), np.zeros_like(moment(0).left)
    for i in range(5):
        found = drive.step(moment(i), **({"image": black, "right": black} if i == 2 else {}))
        assert (drive.scene.pose is None) == (i == 2) == (not any(found.values()))
    assert_true(found, drive.scene.pose, moment(4))
    drive.step(moment(4), image=black, right=black, time=1.0)
    drive.step(moment(0), time=2.0)
    assert drive.scene.pose is None
    drive.step(moment(1), time=2.1)
    assert drive.scene.pose.origin == 6
    assert drive.scene.pose.position[2] == pytest.approx(rigs.SCENE.speed / 10, rel=0.05)


def test_without_scenery_only_relative_motion_is_given():
    drive = Drive()
    for now in map(moment, range(3)):
        depth = now.depth * (now.tracks > 0)
        found = drive.step(now, right=None, depth=depth)
    assert drive.scene.pose is None
    for track in large(now):
        assert not found[track].keys() & {"moving", "world_velocity", "world_position"}
        relative = now.velocity(track)[2] - rigs.SCENE.speed
        assert found[track]["velocity"][2] == pytest.approx(relative, abs=1.2)


def test_without_times_there_is_a_path_but_no_speed():
    drive = Drive()
    for i in range(2):
        found = drive.step(moment(i), time=None)
    assert drive.scene.pose.speed is None and drive.scene.pose.position[2] > 0.3
    assert {key for fields in found.values() for key in fields} == {
        *("position", "position_error", "world_position", "size")
    }


def test_the_filter_by_hand():
    follower = Follower(np.array([0.0, 0, 10]), np.array([0.0, 0, 2]), np.eye(3))
    quarter = np.array([[0.0, 0, 1], [0, 1, 0], [-1, 0, 0]])  # the camera turns right
    follower.advance(Motion(quarter, np.array([0.0, 0, 4])), 1.0)
    assert (*follower.position, *follower.velocity) == pytest.approx((-8, 0, 0, -2, 0, 0))
    follower.observe(np.zeros(3), np.eye(3) * 2)
    assert (follower.velocity[0], follower.covariance[0, 0]) == pytest.approx((-1, 1))
    follower.observe(np.array([300.0, 0, 0]), np.eye(3))  # a false match
    assert abs(follower.velocity[0]) < 3 * follower.doubt()[0, 0] ** 0.5
