"""Checking a download and filling its cache."""

import inspect
import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mmgvps.datasets import cache as stored
from mmgvps.datasets.given_geometry import GivenGeometry
from mmgvps.datasets.readers.base import Reader
from mmgvps.errors import InputError
from mmgvps.geometry.networks import NetworkEstimator
from mmgvps.geometry.stereo import stereo_depth
from mmgvps.io.files import blaming, entries, require_files, some
from mmgvps.io.images import check_same_size, image_size
from mmgvps.io.label_maps import write_step
from mmgvps.parallel import ordered_map
from mmgvps.progress import progress
from mmgvps.registry import TASK_UTILS
from mmgvps.structures.video import Source, StoredFrame

Config = Mapping[str, Any]
STATISTICS_FRAMES = 200
MAX_DEPTH = 500


@dataclass(frozen=True)
class Job:
    reader: Reader
    video: str
    previous: StoredFrame | None
    frame: StoredFrame


def _describe(estimator: Config) -> dict[str, Any]:
    """All that decides an estimator's output: its arguments, defaults too, and its weights.

    A stored description gains the defaults of arguments that were added since.
    """
    options = dict(estimator)
    component = TASK_UTILS.get(name := options.pop("type"))
    if component is None:
        raise InputError(f"there is no estimator {name}; try SGBM, ExportedStereo, DIS or RAFT")
    with blaming(name, TypeError):
        arguments = inspect.signature(component).bind(**options)
        arguments.apply_defaults()
        if options.get("weights") and not isinstance(options["weights"], list):
            file = Path(options["weights"]).stat()
            arguments.arguments["weights"] = [
                Path(options["weights"]).name,
                file.st_size,
                file.st_mtime,
            ]
    return json.loads(json.dumps({"type": name, **arguments.arguments}))


def _again(stored: Any) -> Any:
    return _describe(stored) if isinstance(stored, dict) and "type" in stored else stored


class Preparation:
    """Plans and does the work for some splits of one data set.

    Args:
        stereo: An estimator's config; "auto" for the data set's own depth, or else SGBM where it
            has a right view; or None for no depth.
        flow: An estimator's config, or None for no flow. Folders in `given` come before both.
        device: Of the estimators that are networks.
    """

    def __init__(
        self,
        readers: Sequence[Reader],
        folder: Path,
        given: GivenGeometry,
        stereo: Config | str | None,
        flow: Config | None,
        device: Any = None,
    ) -> None:
        self.cache, self.device = stored.Cache(folder), device
        for own in filter(None, (given.depth, given.disparity, given.flow)):
            if any(Path(own).resolve().is_relative_to(folder.resolve() / k) for k in stored.KINDS):
                raise InputError(f"{own}: the cache would replace this input; change --cache")
        self.jobs = [
            Job(reader, video.name, previous, given.attach(video.name, previous, frame))
            for reader in readers
            for video in reader.videos()
            for previous, frame in video.pairs()
        ]
        self.splits = {reader.stored_split for reader in readers}
        self.stereo_config: Config | None = None
        self.flow_config = None if given.flow else flow
        depth: Any = None
        if files := given.depth or given.disparity:
            depth = {"depth" if given.depth else "disparity": str(Path(files).resolve())}
            depth |= {"unit": given.depth_unit} if given.depth_unit else {}
            for job in self.jobs[:1]:
                given.check_unit(job.frame)
        elif stereo == "auto" and any(job.frame.depth for job in self.jobs):
            depth = "the data set's"
        elif isinstance(stereo, Mapping) or (stereo and any(job.frame.right for job in self.jobs)):
            self.stereo_config = stereo if isinstance(stereo, Mapping) else {"type": "SGBM"}
            depth = _describe(self.stereo_config)
        motion = _describe(self.flow_config) if self.flow_config else None
        if given.flow:
            motion = {"files": str(Path(given.flow).resolve()), "direction": given.flow_direction}
        if motion and "direction" not in motion:
            raise InputError(f"{motion['type']} is not a flow estimator")
        self.settings = {"dataset": readers[0].protocol, "depth": depth, "flow": motion}

    def _inputs(self, job: Job) -> dict[str, list[Source]]:
        """What each kind of file is made from, and under `frame` what training reads itself."""
        frame, before = job.frame, job.previous
        inputs: dict[str, list[Any]] = {"frame": [frame.image]}
        if frame.truth:
            inputs["labels"] = [frame.truth]
        if self.settings["depth"]:
            inputs["depth"] = (
                [frame.image, frame.right, frame.camera] if self.stereo_config else [frame.depth]
            )
        if self.settings["flow"] and before:
            inputs["flow"] = [before.image, frame.image] if self.flow_config else [frame.flow]
        if lacking := [kind for kind, sources in inputs.items() if None in sources]:
            raise InputError(
                f"{job.reader.root}: has nothing to make the {lacking[0]} of {frame.name} from"
            )
        return inputs

    def run(self, workers: int, overwrite: bool = False) -> int:
        """Make the files that are absent or older than their inputs; return how many."""
        require_files(
            path
            for job in self.jobs
            for sources in self._inputs(job).values()
            for source in sources
            for path in source.files
        )
        self.stereo, self.flow = (
            TASK_UTILS.build(dict(config)) if config else None
            for config in (self.stereo_config, self.flow_config)
        )
        for estimator in (self.stereo, self.flow):
            if isinstance(estimator, NetworkEstimator):
                estimator.device = self.device
        others = self._open_cache(overwrite)
        results = ordered_map(self._prepare, self.jobs, workers)
        made = sum(progress(results, "prepare", len(self.jobs)))
        self.cache.save(splits=sorted(others | self.splits), **self._depth_statistics())
        return made

    def _open_cache(self, overwrite: bool) -> set[str]:
        """Claim the folder for these settings, and return the other splits that it has finished."""
        folder, manifest = self.cache.folder, self.cache.manifest
        if manifest is None and folder.exists() and entries(folder):
            raise InputError(
                f"{folder}: is not a cache; it holds {some(p.name for p in entries(folder))}"
            )
        old = manifest["settings"] if manifest else self.settings
        changed = [key for key, value in self.settings.items() if _again(old[key]) != value]
        if changed and not overwrite:
            raise InputError(
                f"{folder}: was made with {changed[0]} = {old[changed[0]]}, not "
                f"{self.settings[changed[0]]}; choose another --cache or pass --overwrite"
            )
        finished = set(manifest["splits"]) - self.splits if manifest and not changed else set()
        stale = list(stored.KINDS) if "dataset" in changed else changed
        self.cache.save(settings=old, splits=sorted(finished))
        for kind in stale:
            if (folder / kind).is_dir():
                shutil.rmtree(folder / kind)
        settings = old | {key: self.settings[key] for key in changed}
        self.cache.save(settings=settings, **({"depth_stats": None} if "depth" in stale else {}))
        return finished

    def _paths(self, job: Job) -> dict[str, Path]:
        return self.cache.paths(job.reader.stored_split, job.video, job.previous, job.frame)

    def _prepare(self, job: Job) -> int:
        inputs, made = self._inputs(job), 0
        shape = image_size(Path(inputs["frame"][0].path))
        if job.frame.truth and not job.frame.truth.companions:
            check_same_size(job.frame.truth.path, image_size(Path(job.frame.truth.path)), shape)
        loaded: dict[Path | str, Any] = {}

        def load(source: Source) -> Any:
            if source.path not in loaded:
                value = loaded[source.path] = source()
                check_same_size(source.path, getattr(value, "shape", shape), shape)
            return loaded[source.path]

        for kind, path in self._paths(job).items():
            newest = max(file.stat().st_mtime for source in inputs[kind] for file in source.files)
            if path.is_file() and path.stat().st_mtime >= newest:
                continue
            values = [load(source) for source in inputs[kind]]
            if kind == "labels":
                write_step(path, values[0].map(job.reader.label_space.conform))
            elif kind == "flow":
                stored.write_flow(path, self.flow(*values) if self.flow else values[0])
            elif self.stereo:
                camera = values[2].fitted(values[0].shape)
                stored.write_depth(path, stereo_depth(self.stereo, camera, *values[:2]))
            else:
                stored.write_depth(path, values[0])
            made += 1
        return made

    def _depth_statistics(self) -> dict[str, list[float]]:
        """Mean and deviation of the network's depth input, on evenly spread training frames."""
        jobs = [job for job in self.jobs if job.reader.split.startswith("train")]
        if not (jobs and self.settings["depth"]):
            return {}
        chosen = jobs[:: -(-len(jobs) // STATISTICS_FRAMES)]
        depth = np.concatenate(
            [stored.read_depth(self._paths(j)["depth"])[::8, ::8].ravel() for j in chosen]
        )
        depth *= depth <= MAX_DEPTH
        if not depth.any():
            raise InputError(
                f"{self.cache.folder}: no depth is known; are the left and right views swapped?"
            )
        return {
            "depth_stats": [round(float(f(depth, dtype=np.float64)), 3) for f in (np.mean, np.std)]
        }
