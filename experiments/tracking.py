"""The id switches of the paper's tracker and of MotionTracker, on the same detections."""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.structures import InstanceData

from mmgvps import VPSInferencer
from mmgvps.datasets.readers.base import Reader
from mmgvps.datasets.readers.mots import KittiMots
from mmgvps.datasets.readers.synthetic import SyntheticStreet
from mmgvps.evaluation.overlap import Overlap
from mmgvps.evaluation.report import make_report
from mmgvps.evaluation.tally import Protocol, Tally
from mmgvps.models.segmentors.stream import Stream
from mmgvps.models.trackers.kernel_flow import KernelFlowTracker
from mmgvps.models.trackers.masks import overlaps
from mmgvps.models.trackers.motion import MotionTracker
from mmgvps.structures.flow import Flow
from mmgvps.structures.frame import Frame
from mmgvps.structures.label_space import LabelSpace
from mmgvps.structures.panoptic import Runs, segments_of, tracks_of
from mmgvps.structures.segmentation import Segmentation
from mmgvps.structures.video import StoredFrame

MOTS_IGNORED = 10_000
MISSED = 0.1  # of the true masks, when they stand in for detections
REACH = 40  # pixels of motion beyond which their flow is lost, as DIS's is


@dataclass
class Seen:
    """One frame's detections."""

    frame: Frame
    found: Segmentation
    truth: Runs


def from_model(vps: VPSInferencer, frames: Iterable[StoredFrame]) -> Iterator[Seen]:
    vps.reset()
    calls, tracker = [], vps.model.tracker

    def record(state: Any, frame: Frame, found: Segmentation) -> np.ndarray:
        calls.append((frame, replace(found, things=found.things.clone())))
        return type(tracker).update(tracker, state, frame, found)

    tracker.update = record
    for frame in frames:
        vps.camera = frame.camera and frame.camera()
        vps.step(frame.image(), frame.right and frame.right())
        yield Seen(*calls.pop(), frame.truth())


def from_labels(frames: Iterable[StoredFrame], space: LabelSpace) -> Iterator[Seen]:
    """True masks, some missed. Flow moves each object as its true box moves, if not far."""
    rng, before = np.random.default_rng(0), {}
    for frame in frames:
        truth = frame.truth()
        segments, _, boxes = truth.regions()
        things = space.is_instance(segments)
        now, pixels = dict(zip(segments[things], boxes[things], strict=True)), truth.dense()
        vectors, instances = (
            np.zeros((*truth.shape, 2), np.float32),
            np.zeros(truth.shape, np.int32),
        )
        labels = []
        for segment, box in now.items():
            y, x = np.nonzero(pixels[box[1] : box[3], box[0] : box[2]] == segment)
            if segment in before:
                old, points = before[segment], np.stack([x, y], 1) + 0.5
                moved = old[:2] + points * (old[2:] - old[:2]) / (box[2:] - box[:2])
                motion = moved - points - box[:2]
                vectors[y + box[1], x + box[0]] = motion * (np.abs(motion).mean(0).max() < REACH)
            if rng.random() > MISSED:
                labels.append(space.indices[segment & 255])
                instances[y + box[1], x + box[0]] = len(labels)
        before = now
        found = InstanceData(labels=np.array(labels, int), scores=np.ones(len(labels)))
        frame = Frame(
            np.broadcast_to(np.uint8(0), (*truth.shape, 3)), flow=Flow(vectors, "backward")
        )
        yield Seen(frame, Segmentation(instances, instances, found), truth)


def perfect_ids(seen: Seen, spare: int) -> np.ndarray:
    """For each detection the id of the true object that it overlaps most, or one from `spare`."""
    true_ids, rows = np.unique(tracks_of(seen.truth.values), return_inverse=True)
    sizes = (len(seen.found.things), len(true_ids) - 1)
    shared = overlaps(Runs.of(seen.found.instances), seen.truth.map(lambda _: rows), *sizes)[1:]
    shared[:, np.isin(true_ids, (0, MOTS_IGNORED))] = 0
    # Of two detections on one object, the one with more of it gets its id.
    best = shared.argmax(1)
    owns = (shared.max(1) > 0) & (shared.max(1) == shared.max(0, initial=0)[best])
    return np.where(owns, true_ids[best], spare + np.arange(len(best)))


def compare(
    videos: Iterable[Iterable[Seen]], trackers: dict[str, Any], fps: float, spaces: list[LabelSpace]
) -> None:
    """`spaces` are the detections' and the truth's. Only things are scored."""
    protocol, counts = Protocol("", spaces[1], (1, 2, 3, 4), True), {name: [] for name in trackers}
    for number, video in enumerate(videos):
        tallies = {name: Tally(str(number), protocol) for name in trackers}
        streams = {name: each and Stream(each, spaces[0]) for name, each in trackers.items()}
        for index, seen in enumerate(video):
            for name, tracker in trackers.items():
                copy = replace(seen.found, things=seen.found.things.clone())
                if tracker is None:
                    ids = perfect_ids(seen, 2**20 + 256 * index)
                else:
                    ids = streams[name].follow(replace(seen.frame, elapsed=1 / fps), copy)
                segments = np.append(0, segments_of(spaces[0].ids[copy.things.labels], ids))
                found = Runs.of(copy.instances).map(segments.astype(np.uint32).take)
                tallies[name].add(
                    "", Overlap.of(seen.truth, found.map(protocol.conform_prediction))
                )
        for name, tally in tallies.items():
            counts[name].append(tally.counts())
    for name, each in counts.items():
        report = make_report(each, protocol)
        car, switches = report["per_class"]["car"]["VPQ"], len(report["id_switches"])
        scores = ", ".join(f"{key} {report[key]:.1f}" for key in ("AQ", "HOTA", "AssA"))
        print(f"    {name}: {switches} switches, {scores}, car VPQ {car or 0:.1f}")


def clips(reader: Reader, step: int, names: Iterable[str] = ()) -> list[list[StoredFrame]]:
    return [video.frames[::step] for video in reader.videos() if not names or video.name in names]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", choices=["labels", "synthetic", "video"])
    parser.add_argument("root", type=Path, nargs="?", help="MOTS text files, or labelled video")
    parser.add_argument("--sequences", nargs="+", default=[])
    parser.add_argument("--model", default="street", help="for the source video")
    parser.add_argument("--no-boxes", action="store_true", help="decode as Panoptic FCN does")
    args = parser.parse_args()
    synthetic = args.source == "synthetic"
    reader = SyntheticStreet("test", 16, 60) if synthetic else KittiMots(args.root)
    vps = VPSInferencer("synthetic" if synthetic else args.model, precision="float32")
    vps.model.head.settings = replace(vps.model.head.settings, use_boxes=not args.no_boxes)
    tracker = vps.model.tracker
    own = asdict(tracker.settings) if isinstance(tracker, MotionTracker) else {}
    for step in (1, 3):
        print(f"At {10 / step:.1f} frames a second")
        missed = {"max_missed": 10 if step == 1 else 3}
        trackers: dict[str, Any] = {
            "paper": KernelFlowTracker(**missed),
            "paper, kernels alone": KernelFlowTracker(iou_weight=0, **missed),
            "paper, flow alone": KernelFlowTracker(kernel_weight=0, threshold=0.3, **missed),
            "motion": MotionTracker(**own),
            "motion, no appearance": MotionTracker(**own | {"look_weight": 0}),
            "motion, no 3D": MotionTracker(**own | {"depth_weight": 0}),
            "perfect": None,
        }
        frames = clips(reader, step, args.sequences)
        if args.source == "labels":
            blind = MotionTracker(**own | {"colour_weight": 0})
            trackers = {"paper, flow alone": trackers["paper, flow alone"], "motion": blind}
            videos, space = (from_labels(f, reader.label_space) for f in frames), reader.label_space
        else:
            videos, space = (from_model(vps, f) for f in frames), vps.label_space
        compare(videos, trackers, 10 / step, [space, reader.label_space])


if __name__ == "__main__":
    main()
