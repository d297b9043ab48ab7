"""Errors of the metres on a KITTI tracking sequence, against its 3D boxes, INS and LiDAR."""

import argparse
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
from torchvision.ops import box_iou

from mmgvps import VPSInferencer
from mmgvps.apis.recording import Recording
from mmgvps.structures.result import FrameResult

BANDS = [(0, 15), (15, 30), (30, 60), (60, 500)]  # metres
NEAR, MOVING = 30, 1.0  # metres, and the m/s over the ground from which a thing truly moves
Rows = dict[str, list]


def matrices(path: Path) -> dict[str, np.ndarray]:
    lines = (line.replace(":", " ").split() for line in path.read_text().splitlines())
    return {row[0]: np.array(row[1:], float) for row in lines if row and row[0] != "calib_time"}


class Truth:
    """Boxes by frame and id as x1, y1, x2, y2 and the location. `raw` holds KITTI's other files."""

    def __init__(self, labels: Path, raw: Path | None, times: list[float]) -> None:
        self.boxes: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
        for row in map(str.split, labels.read_text().splitlines()):
            if row[2] != "DontCare":
                self.boxes[int(row[0])][int(row[1])] = np.array(row[6:10] + row[13:16], float)
        self.raw, self.times = raw, times
        if raw:
            self.ins = np.array([np.loadtxt(path) for path in sorted(raw.glob("oxts/*.txt"))])
            cameras, lidar = (matrices(raw / f"calib_{x}_to_cam.txt") for x in ("cam", "velo"))
            to_camera = np.c_[lidar["R"].reshape(3, 3), lidar["T"]]
            to_camera = np.r_[cameras["R_rect_00"].reshape(3, 3) @ to_camera, [[0, 0, 0, 1]]]
            self.projection = cameras["P_rect_02"].reshape(3, 4) @ to_camera

    def velocity(self, frame: int, id_: int) -> np.ndarray | None:
        """The central difference of the location."""
        ends = [self.boxes[i].get(id_) for i in (frame - 1, frame + 1)]
        if ends[0] is None or ends[1] is None or frame + 1 >= len(self.times):
            return None
        return (ends[1] - ends[0])[4:] / (self.times[frame + 1] - self.times[frame - 1])

    def ground_speed(self, frame: int, id_: int) -> float:
        """Averaged over the half second around the frame, since the boxes jitter."""
        velocities = []
        for i in range(max(frame - 2, 1), min(frame + 3, len(self.ins))):
            if id_ in self.boxes[i] and (velocity := self.velocity(i, id_)) is not None:
                (forward, left), turning = self.ins[i, 8:10], self.ins[i, 22]
                x, _, z = self.boxes[i][id_][4:] + np.array([0.32, 0, 1.08])  # from the INS
                velocities.append(
                    velocity[::2] + np.array([-left - turning * z, forward + turning * x])
                )
        return float(np.linalg.norm(np.mean(velocities, 0)))

    def lidar(self, frame: int, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
        """Rows, columns and depths of the returns in the left view."""
        points = np.fromfile(self.raw / f"lidar/{frame:06}.bin", np.float32).reshape(-1, 4)
        x, y, z = self.projection @ np.c_[points[:, :3], np.ones(len(points))].T
        x, y, z = x[z > 1] / z[z > 1], y[z > 1] / z[z > 1], z[z > 1]
        inside = (x >= 0) & (x < shape[1] - 0.5) & (y >= 0) & (y < shape[0] - 0.5)
        return y[inside].round().astype(int), x[inside].round().astype(int), z[inside]


def compare_objects(
    frame: int, result: FrameResult, truth: Truth, seen: Counter, rows: Rows
) -> None:
    seen.update(track.id for track in result.tracks)
    if not (result.tracks and (boxes := truth.boxes[frame])):
        return
    ours = torch.tensor([track.box for track in result.tracks]).float()
    ious = box_iou(torch.tensor(np.array([*boxes.values()])[:, :4]).float(), ours)
    for (id_, box), iou, best in zip(boxes.items(), *ious.max(1), strict=True):
        track, true = result.tracks[best], truth.velocity(frame, id_)
        if iou < 0.5 or seen[track.id] < 3 or true is None:
            continue
        miss = np.subtract(track.velocity or [np.nan] * 3, true)[::2]
        rows["velocity"].append([box[6], np.linalg.norm(miss)])
        if track.velocity_error:
            stated = 3 * np.array(track.velocity_error[::2])
            rows["false"].append((np.abs(miss) > np.maximum(stated, 1)).any())
        if truth.raw and box[6] < NEAR:
            rows["moving"].append(track.moving == (truth.ground_speed(frame, id_) > MOVING))


def compare_depth(frame: int, result: FrameResult, truth: Truth, rows: Rows) -> None:
    y, x, z = truth.lidar(frame, result.image.shape)
    depth = result.depth[y, x]
    rows["depth"] += np.c_[z, np.where(depth > 0, np.abs(depth - z), np.nan)][::20].tolist()
    for track in result.tracks:
        own = np.sort(z[result.track_ids[y, x] == track.id])
        if len(own) >= 8:
            true = own[len(own) // 4 : len(own) - len(own) // 4].mean()
            rows["position"].append(
                [true, abs(track.position[2] - true) if track.position else np.nan]
            )
            if track.position:
                rows["far off"].append(
                    rows["position"][-1][1] > max(3 * track.position_error[2], 1)
                )


def by_distance(title: str, rows: list, bands: list[tuple[int, int]]) -> None:
    distances, all_errors = np.reshape(rows, (-1, 2)).T
    for near, far in bands:
        errors = all_errors[(distances >= near) & (distances < far)]
        if (given := np.isfinite(errors)).any():
            median, high = np.percentile(errors[given], [50, 90])
            print(
                f"{title}, {near} to {far} m: median {median:.2f}, 90th percentile {high:.2f}, "
                f"given for {given.mean():.0%} of {len(errors)}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("left", "right", "calib", "labels"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--raw", type=Path, help="with oxts/, lidar/, timestamps.txt and calib_*")
    parser.add_argument("--frames", nargs=2, type=int, default=(0, None), metavar=("FROM", "TO"))
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("--grey", action="store_true")
    parser.add_argument("--model", default="street")
    args = parser.parse_args()
    stamps = args.raw and args.raw / "timestamps.txt"
    recording = Recording(args.left, args.right, timestamps=stamps)
    times = recording.times or [i / 10 for i in range(recording.left.length)]
    truth, rows, seen = Truth(args.labels, args.raw, times), defaultdict(list), Counter()
    frames = (replace(frame, time=times[int(frame.name)]) for frame in recording)
    frames = islice(frames, *args.frames, args.every)
    if args.grey:
        frames = (
            replace(
                f,
                **{k: cv2.cvtColor(getattr(f, k), cv2.COLOR_BGR2GRAY) for k in ("image", "right")},
            )
            for f in frames
        )
    for count, result in enumerate(VPSInferencer(args.model, calib=args.calib).run(frames)):
        frame = int(result.name)
        compare_objects(frame, result, truth, seen, rows)
        if args.raw:
            compare_depth(frame, result, truth, rows)
        if args.raw and count:
            speed = result.camera and result.camera.speed
            true = np.linalg.norm(truth.ins[frame, 8:11])
            rows["speed"].append([0, np.nan if speed is None else abs(speed - true)])
    by_distance("Velocity in x and z, m/s", rows["velocity"], [(0, NEAR), *BANDS])
    print(f"Off by both 1 m/s and three stated deviations: {np.mean(rows['false']):.1%}")
    if args.raw:
        print(f"`moving` is given and right within {NEAR} m: {np.mean(rows['moving']):.1%}")
        errors = np.array(rows["speed"])[:, 1]
        given = np.isfinite(errors).mean()
        print(f"The camera's speed: median {np.nanmedian(errors):.3f} m/s, given for {given:.0%}")
        by_distance("Depth of a pixel, m", rows["depth"], BANDS)
        by_distance("Depth of a position, m", rows["position"], BANDS)
        print(f"Off by both 1 m and three stated deviations: {np.mean(rows['far off']):.1%}")


if __name__ == "__main__":
    main()
