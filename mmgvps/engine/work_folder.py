"""The checkpoints that a work folder holds already."""

import re
from pathlib import Path

from mmengine.hooks import CheckpointHook, Hook
from mmengine.runner import Runner

from mmgvps.errors import InputError
from mmgvps.io.files import some


def saved_checkpoints(folder: Path) -> dict[Path, int]:
    """Each with its iteration or epoch."""
    names = (
        (p, re.fullmatch(r"(best_.*_)?(iter|epoch)_(\d+)\.pth", p.name)) for p in folder.glob("*")
    )
    return {path: int(match[3]) for path, match in sorted(names) if match}


def latest_checkpoint(folder: Path) -> Path | None:
    """The last one that can be resumed. A `best_` one has no optimiser state."""
    steps = {p: n for p, n in saved_checkpoints(folder).items() if not p.name.startswith("best_")}
    return max(steps, key=steps.__getitem__, default=None)


class KeepEarlierRuns(Hook):
    """Refuses to train among another run's checkpoints, which this run would replace or prune.

    With `overwrite` in the config they are deleted, but only once this run has saved one.
    """

    priority = "LOWEST"  # after `CheckpointHook` has settled its folder

    def __init__(self) -> None:
        self.earlier: list[Path] = []

    def before_train(self, runner: Runner) -> None:
        start = Path(runner._load_from or "").resolve()
        for hook in runner.hooks:
            if not isinstance(hook, CheckpointHook):
                continue
            folder = Path(str(hook.out_dir)).resolve()
            saved, latest = saved_checkpoints(folder), latest_checkpoint(folder)
            if runner._resume and (start == latest or not runner._load_from):
                continue
            if runner._resume and start in saved:  # it goes back, and abandons what came later
                saved = {path: step for path, step in saved.items() if step > saved[start]}
            elif start in saved:
                raise InputError(f"{start}: this run would replace it; choose another --work-dir")
            if saved and not runner.cfg.get("overwrite"):
                raise InputError(
                    f"{folder}: holds {some(p.name for p in saved)} of an earlier run; pass "
                    "--resume to continue it or --overwrite to replace it, or change --work-dir"
                )
            self.earlier += saved

    def saved(self, path: Path) -> None:
        for old in set(self.earlier) - {path.resolve()}:
            old.unlink(missing_ok=True)
        self.earlier = []
