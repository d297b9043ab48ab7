"""Running a model on videos, and writing what a `Plan` asks for."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from time import monotonic
from typing import Any

from mmgvps.apis.offline import run_offline
from mmgvps.apis.outputs import Outputs, write_formats
from mmgvps.apis.plan import IN_METRES, Plan
from mmgvps.apis.recording import Frames
from mmgvps.apis.results import Result, read_results
from mmgvps.errors import InputError
from mmgvps.io.files import some, write_bytes
from mmgvps.io.output_folder import remove_outputs
from mmgvps.io.results import WRITERS, ResultWriter, StepWriter
from mmgvps.io.runs import Record, record_name
from mmgvps.progress import progress

SNAPSHOT_EVERY = 10.0  # seconds of work that a kill may cost
SETTLING = 4  # frames after which a snapshot is stored: the overlay's last ones may be in a buffer


def write_videos(
    vps: Any,
    videos: Sequence[Frames],
    plan: Plan,
    failed: Callable[[InputError], None] | None = None,
) -> None:
    """`vps` is a `VPSInferencer`. With `failed`, a bad video goes there and the others go on."""
    names = [video.name for video in videos]
    plan.check(names)
    with ExitStack() as stack:
        shared = []
        if outputs := plan.shared_outputs(names):
            home = stack.enter_context(plan.out.open(outputs, plan.overwrite or plan.resume))
            if plan.is_submission:
                shared.append(stack.enter_context(WRITERS[plan.format](home, vps.label_space)))
        for video in videos:
            try:
                _write_video(vps, video, plan, shared)
            except InputError as error:
                if not failed or outputs:  # an index of all videos would lack this one
                    raise
                failed(error)


def _write_video(vps: Any, video: Frames, plan: Plan, shared: Sequence[ResultWriter]) -> None:
    if (wanted := {*plan.save} & {*IN_METRES}) and not video.in_metres:
        raise InputError(f"{video}: saving {some(sorted(wanted))} needs depth and a calibration")
    outputs, resumes = plan.outputs(video.name), plan.resumes(video.name)
    if resumes and video.is_live:
        raise InputError(f"{video}: can be read only once, so it cannot be resumed")
    with (
        plan.out.open(outputs, plan.overwrite, resumes) as folder,
        ExitStack() as stack,
    ):
        record = Record(vps.label_space, plan.digests(vps.settings | video.settings))
        state, snapshot = vps.new_state(), folder / record_name(video.name, "state")
        earlier = Record.read(folder, video.name) if resumes else None
        stored = (earlier or record).settings
        if changed := [key for key, value in record.settings.items() if stored.get(key) != value]:
            raise InputError(
                f"{video}: the run in {folder} had another {some(changed)}; give it the same, or "
                "pass --overwrite in place of --resume"
            )
        if earlier and earlier.finished:
            _replay(folder, video, shared, None)
            print(f"{video}: is finished already", file=sys.stderr)
            return
        if earlier and snapshot.is_file():
            state.restore(snapshot)
        elif earlier:
            remove_outputs(folder, outputs)
        writers = list(shared)
        if plan.format != "step" and not plan.is_submission:
            kind = WRITERS[plan.format]
            remove_outputs(folder, kind.outputs(video.name))
            writers.append(stack.enter_context(kind(folder, vps.label_space)))
        _replay(folder, video, writers, state.frames)
        if "maps" in plan.save:
            writers.append(StepWriter(folder, vps.label_space))
        files = stack.enter_context(Outputs(folder, video, plan.save, writers))
        if state.frames:
            files.keep(state.frames, state.intake.began or 0)
        if plan.offline:
            _run(run_offline(vps, video, bool(wanted)), video, state, files, record)
        else:
            _run(vps.run(video.after(state.index), state), video, state, files, record)
        stack.close()
        record.finished = True
        record.write(folder, video.name)
        snapshot.unlink(missing_ok=True)


def _replay(
    folder: Path, video: Frames, writers: Sequence[ResultWriter], count: int | None
) -> None:
    for result in islice(read_results(folder, video.name), count if writers else 0):
        write_formats(writers, video, result)


def _run(results: Any, video: Frames, state: Any, files: Outputs, record: Record) -> None:
    """Write each frame while the next is segmented. However it ends, the files hold those done."""

    def write(result: Result, snapshot: bytes | None) -> None:
        if not files.count:
            record.write(files.folder, video.name)
        files.write(result)
        if snapshot:
            write_bytes(files.folder / record_name(video.name, "state"), snapshot)

    taken, snapshots = monotonic(), {}
    with (
        ThreadPoolExecutor(1) as thread,
        progress(None, video.name, video.length, state.frames) as bar,
        closing(results),
    ):
        writing = thread.submit(lambda: None)
        for result in results:
            if monotonic() - taken > SNAPSHOT_EVERY and state.frames and not video.is_live:
                taken, snapshots[state.frames + SETTLING] = monotonic(), state.dump()
            writing.result()
            writing = thread.submit(write, result, snapshots.pop(state.frames, None))
            bar.update()
        writing.result()
    if not files.count:
        raise InputError(f"{video}: has no frame between that start and end")
