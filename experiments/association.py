"""MotionTracker against the `trackers` package, on the same detections and tuned alike.

Each is tuned on the first 50 frames of the videos and on sequences of true masks, and is scored on
the videos' other frames. It needs `pip install trackers`.
"""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import supervision as sv
import torch
import trackers
from torchvision.ops import box_iou
from tracking import Seen, from_labels, from_model, perfect_ids

from mmgvps import VPSInferencer
from mmgvps.datasets.readers.mots import KittiMots
from mmgvps.evaluation.overlap import Overlap
from mmgvps.evaluation.tally import Protocol
from mmgvps.evaluation.tracking import Sightings, tracking_counts, tracking_scores
from mmgvps.io.video import Footage
from mmgvps.models.trackers.motion import MotionTracker
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import Runs, segments_of

TUNING, FPS, STEPS = 50, 10, (1, 3)
Options = dict[str, Any]
Follow = Callable[["Drive", Options], list[np.ndarray]]  # gives each frame's ids

_SHARED = {"lost_track_buffer": (10, 120), "high_conf_det_threshold": (0.0, 0.6)}
_BIRTH = {"track_activation_threshold": (0.0, 0.0)}
PEERS: dict[str, Options] = {
    "ByteTrackTracker": _SHARED | _BIRTH | {"minimum_iou_threshold": (0.01, 0.4)},
    "OCSORTTracker": _SHARED
    | {
        "minimum_iou_threshold": (0.01, 0.4),
        "direction_consistency_weight": (0.0, 0.5),
        "delta_t": (1, 4),
    },
    "BoTSORTTracker": _SHARED
    | _BIRTH
    | {
        "minimum_iou_threshold_first_assoc": (0.01, 0.4),
        "minimum_iou_threshold_second_assoc": (0.05, 0.6),
        "minimum_iou_threshold_unconfirmed_assoc": (0.01, 0.4),
    },
}
OURS = {
    "patience": (1.0, 4.0),
    "threshold": (0.0, 0.3),
    "jitter": (0.1, 0.6),
    "drift": (0.1, 1.5),
    "surprise": (0.1, 0.8),
    "unknown_speed": (1.0, 8.0),
    "agility": (0.1, 1.0),
    "flow_weight": (0.1, 1.2),
    "look_weight": (0.0, 0.8),
    "colour_weight": (0.3, 2.0),
    "neutral_colour": (0.4, 0.85),
}


@dataclass
class Drive:
    """The detections of one stretch at one frame rate, of which one class is scored."""

    name: str
    frames: list[Seen]
    fps: float
    spaces: tuple[LabelSpace, LabelSpace]  # the detections' and the truth's
    filmed: bool

    def __post_init__(self) -> None:
        self.runs = [Runs.of(seen.found.instances) for seen in self.frames]
        self.tables = [Overlap.of(s.truth, r) for s, r in zip(self.frames, self.runs, strict=True)]

    def scores(self, ids: list[np.ndarray]) -> np.ndarray:
        """HOTA and AssA of the class with the most true masks. Each keeps its detected class."""
        protocol, sightings = Protocol("", self.spaces[1], (1,), True), []
        for seen, table, own in zip(self.frames, self.tables, ids, strict=True):
            segments = np.append(0, segments_of(self.spaces[0].ids[seen.found.things.labels], own))
            found = protocol.conform_prediction(segments.astype(np.uint32))[table.prediction]
            sightings.append(
                Sightings.of(table._replace(prediction=found).merged(), self.spaces[1])
            )
        counts = tracking_counts(sightings, self.spaces[1])
        scores = tracking_scores(counts)
        return 100 * np.array([scores[key][counts[:, 0].argmax()] for key in ("HOTA", "AssA")])


def perfect(drive: Drive) -> list[np.ndarray]:
    return [perfect_ids(seen, 2**20 + 256 * i) for i, seen in enumerate(drive.frames)]


def ours(drive: Drive, options: Options) -> list[np.ndarray]:
    tracker = MotionTracker(
        **options | ({} if drive.filmed else {"colour_weight": 0}),
    )
    state = tracker.new_state()
    return [
        tracker.update(
            state,
            replace(seen.frame, elapsed=1 / drive.fps),
            replace(seen.found, things=seen.found.things[:]),
        )
        for seen in drive.frames
    ]


def peer(name: str, drive: Drive, options: Options) -> list[np.ndarray]:
    """A detection that gets no id has one of its own, which the track that it starts then keeps."""
    options = options | {"frame_rate": drive.fps, "minimum_consecutive_frames": 1}
    moves = name == "BoTSORTTracker" and drive.filmed  # it takes out the camera's motion
    tracker = getattr(trackers, name)(**options, **{"enable_cmc": moves} if "BoT" in name else {})
    known: dict[int, int] = {}
    ids, unnamed, last = [], {}, 0
    for seen, runs in zip(drive.frames, drive.runs, strict=True):
        things, (numbers, _, regions) = seen.found.things, runs.regions()
        boxes = np.tile([0.0, 0, 1, 1], (len(things) + 1, 1))
        boxes[numbers], rows = regions, np.arange(len(things))
        given = sv.Detections(boxes[1:], None, things.scores, things.labels, data={"row": rows})
        found = tracker.update(given, seen.frame.image if moves else None)
        theirs = np.full(len(rows), -1)
        theirs[found.data.get("row", rows[:0])] = found.tracker_id
        own, waiting = [], {}
        for box, id_ in zip(torch.from_numpy(boxes[1:, None]), theirs.tolist(), strict=True):
            if id_ < 0:
                waiting[last := last + 1] = box
            elif id_ not in known:
                ious = {key: float(box_iou(box, other)) for key, other in unnamed.items()}
                best = max(ious, key=ious.__getitem__, default=0)
                known[id_] = best if ious.get(best) else (last := last + 1)
                unnamed.pop(known[id_], None)
            own.append(known.get(id_, last))
        ids.append(np.array(own, int))
        unnamed = waiting
    return ids


def tuned(
    follow: Follow, start: Options, limits: Options, drives: list[Drive], trials: int
) -> Options:
    """Random changes of a few options at a time, kept where they raise the mean AssA."""
    rng, best, chosen = np.random.default_rng(0), -1.0, start
    for trial in range(trials + 1):
        options = dict(chosen)
        for key in rng.choice(list(limits), min(3, len(limits)) * bool(trial), replace=False):
            low, high = limits[key]
            options[str(key)] = type(low)(round(rng.uniform(low, high), 2))
        score = np.mean([drive.scores(follow(drive, options))[1] for drive in drives])
        if score > best:
            best, chosen = score, options
    print(f"  tuned to AssA {best:.1f}: {chosen}", flush=True)
    return chosen


def gather(args: argparse.Namespace, vps: VPSInferencer) -> tuple[list[Drive], list[Drive]]:
    """Those to tune on, and those to score."""
    reader, tuning, scored = KittiMots(args.truth), [], []
    labels, space = {video.name: video.frames for video in reader.videos()}, reader.label_space

    def drive(name: str, frames: Iterable[Seen], step: int, filmed: bool) -> Drive:
        spaces = (vps.label_space if filmed else space, space)
        return Drive(f"{name}, every {step}", list(frames), FPS / step, spaces, filmed)

    for step in STEPS:
        for name in args.masks:
            tuning.append(drive(name, from_labels(labels[name][::step], space), step, False))
        for name, folder in args.video:
            pairs = zip(Footage(Path(folder)), labels[name], strict=False)
            frames = [replace(frame, truth=true.truth) for frame, true in pairs]
            vps.fps = FPS / step
            for part, drives in ((frames[:TUNING], tuning), (frames[TUNING:], scored)):
                if sum(space.is_instance(f.truth().values).any() for f in part) > TUNING / 2:
                    drives.append(drive(name, from_model(vps, part[::step]), step, True))
    return tuning, scored


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("truth", type=Path, help="a folder of KITTI-MOTS text files")
    add("--video", nargs=2, action="append", required=True, metavar=("SEQUENCE", "FRAMES"))
    add("--masks", nargs="*", default=["0013", "0014"], help="sequences to tune on without images")
    add("--model", default="street")
    add("--trials", type=int, default=20, help="for each peer")
    add("--own-trials", type=int, default=0, help="0 keeps the model's own settings")
    args = parser.parse_args()
    vps = VPSInferencer(args.model)
    tuning, scored = gather(args, vps)
    rivals: dict[str, Any] = {
        "ours": (ours, asdict(vps.model.tracker.settings), OURS, args.own_trials)
    }
    for name, limits in PEERS.items():
        start = {key: 0.0 for key in ("high_conf_det_threshold", *_BIRTH) if key in limits}
        rivals[name] = (partial(peer, name), start, limits, args.trials)
    ids = {"perfect": [perfect(drive) for drive in scored]}
    for name, (follow, start, limits, trials) in rivals.items():
        print(name)
        options = tuned(follow, start, limits, tuning, trials)
        ids[name] = [follow(drive, options) for drive in scored]
    for row, drive in enumerate(scored):
        cells = {name: drive.scores(each[row]) for name, each in ids.items()}
        print(f"{drive.name}:", ", ".join(f"{k} {h:.1f} / {a:.1f}" for k, (h, a) in cells.items()))


if __name__ == "__main__":
    main()
