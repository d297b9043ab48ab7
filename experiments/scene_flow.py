"""Errors of positions and velocities on the synthetic street, or their spread on real video."""

import argparse
from pathlib import Path

import numpy as np

from mmgvps import VPSInferencer
from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.datasets.synthetic.render import street_camera
from mmgvps.geometry.scene_flow import SceneFlow
from mmgvps.structures.panoptic import tracks_of

BANDS = [(0, 15), (15, 30), (30, 60)]  # metres


def print_by_distance(title: str, rows: np.ndarray) -> None:
    """`rows` are [N, 2]: distance and error."""
    print(title)
    for near, far in BANDS:
        errors = rows[(rows[:, 0] >= near) & (rows[:, 0] < far), 1]
        if len(errors := errors[np.isfinite(errors)]):
            median, high = np.percentile(errors, [50, 90])
            print(f"    {near} to {far} m: median {median:.2f}, 90% {high:.2f}, of {len(errors)}")


def synthetic() -> None:
    """The truth is the same measure on the true masks, depth and flow, and of one frame alone."""
    street, rows = SyntheticStreet("test", 16, 20, exact=True), []
    camera = street_camera(street.size)
    vps = VPSInferencer("synthetic", calib=camera, fps=street.fps, precision="float32")
    for video in street.videos():
        vps.reset()
        exact = SceneFlow()
        for frame in video.frames:
            result, ids = (
                vps.step(frame.image(), frame.right()),
                frame.truth().map(tracks_of).dense(),
            )
            flow = frame.flow and frame.flow()
            positions, shifts = exact.measure(ids, ids.max(), frame.depth(), camera, flow)
            for track in result.tracks:
                mask = result.track_ids == track.id
                own = np.bincount(ids[mask]).argmax()
                if (
                    own
                    and track.position
                    and track.velocity
                    and (mask & (ids == own)).sum() > (mask | (ids == own)).sum() / 2
                ):
                    position, velocity = positions[own - 1], shifts[own - 1] * street.fps
                    errors = np.linalg.norm(
                        [track.position - position, track.velocity - velocity], axis=1
                    )
                    rows.append([position[2], *errors])
    print_by_distance("Error of the position, m", np.array(rows)[:, :2])
    print_by_distance("Error of the velocity, m/s", np.array(rows)[:, ::2])


def real(left: Path, right: Path, calib: Path) -> None:
    """Where most cars are parked, their median velocity is the camera's, reversed."""
    rows, medians = [], []
    for result in VPSInferencer(calib=calib, fps=10)(left, right):
        if cars := [
            t for t in result.tracks if t.class_name == "car" and t.velocity and t.position
        ]:
            medians.append(np.median([car.velocity for car in cars], 0))
            rows += [[c.position[2], np.linalg.norm(c.velocity - medians[-1])] for c in cars]
    print(f"The cars' median velocity is {np.mean(medians, 0).round(1)} m/s")
    print_by_distance("Distance from their frame's median, m/s", np.array(rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", nargs=3, type=Path, metavar=("LEFT", "RIGHT", "CALIB"))
    args = parser.parse_args()
    real(*args.real) if args.real else synthetic()
