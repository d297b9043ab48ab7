"""`--offline`: the online results wait on disk, and come out with their tracks revised."""

import pickle
from collections.abc import Iterator, Mapping
from dataclasses import replace
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from mmgvps.apis.recording import Frames
from mmgvps.apis.results import Result
from mmgvps.errors import InputError
from mmgvps.models.trackers.colours import colours
from mmgvps.models.trackers.hindsight import Life, revise
from mmgvps.progress import progress
from mmgvps.structures.panoptic import VOID, segments_of, tracks_of

ASSUMED_FPS = 10  # for a video that states none


def run_offline(vps: Any, video: Frames, depth: bool = True) -> Iterator[Result]:
    """`vps` is a `VPSInferencer`. Without `depth`, the results have none, which saves disk."""
    if video.is_live:
        raise InputError(f"{video}: can be read only once, but --offline reads it twice")
    lives: dict[int, Life] = {}
    state, failure = vps.new_state(), None
    with TemporaryFile() as spool:
        try:
            for result in progress(
                vps.run(video, state), f"{video.name}, first pass", video.length
            ):
                _note(lives, result, state.stream.earlier_ids)
                pickle.dump(replace(result, image=None, seen=result.seen if depth else None), spool)
        except InputError as error:  # as online, the frames before a broken one are kept
            failure = error
        objects, intake = revise(lives), vps.new_state().intake
        spool.seek(0)
        for _, frame in zip(range(state.frames), video, strict=False):
            yield replace(_revised(pickle.load(spool), objects), image=intake.as_bgr(frame.image))
    if failure:
        raise failure


def _note(lives: dict[int, Life], result: Result, scene: int) -> None:
    ids = np.sort([0, *(track.id for track in result.tracks)])
    rows = result.segments.map(lambda values: np.searchsorted(ids, tracks_of(values)))
    looks = dict(zip(ids[1:].tolist(), colours(result.image, rows, len(ids) - 1), strict=True))
    time = result.index / ASSUMED_FPS if result.time is None else result.time
    for track in result.tracks:
        lives.setdefault(track.id, Life(scene)).add(track, time, looks[track.id])


def _revised(result: Result, objects: Mapping[int, tuple[int, int]]) -> Result:
    tracks, segments = [], result.segments.values.copy()
    owners = tracks_of(segments)
    for track in result.tracks:
        id_, kind = objects.get(track.id, (0, VOID))
        segments[owners == track.id] = segment = segments_of(kind, id_)
        if id_:
            name = result.space.name_of(int(segment))
            tracks.append(replace(track, id=id_, class_id=kind, class_name=name))
    tracks.sort(key=lambda track: track.id)
    return replace(result, segments=result.segments.map(lambda _: segments), tracks=tracks)
