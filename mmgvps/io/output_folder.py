"""An output folder that never loses an earlier run or an input."""

import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mmgvps.errors import InputError
from mmgvps.io.files import read_json

STAGING = "unfinished-"


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def check_report_file(path: Path | None, key: str) -> None:
    """Refuse to replace a file, unless it is an earlier report of the kind that has `key`."""
    if path and path.is_file() and path.stat().st_size:
        with suppress(InputError, TypeError):
            if {key, "format"} <= set(read_json(path)):
                return
        raise InputError(f"{path}: exists and is not an earlier report; choose another name")


def _leftovers(folder: Path, outputs: Iterable[str]) -> list[Path]:
    """What earlier runs left of `outputs`, in the folder and in those of unfinished runs."""
    homes = [folder, *folder.glob(f"{STAGING}*")]
    return [home / name for name in outputs for home in homes if (home / name).exists()]


def remove_outputs(folder: Path, outputs: Iterable[str | Path]) -> None:
    """Also the folders below `folder` that this leaves empty."""
    for name in outputs:
        _remove(folder / name)
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()


def check_outputs(
    folder: Path, outputs: Iterable[str], overwrite: bool, inputs: Iterable[Path] = ()
) -> bool:
    """Refuse outputs that would replace an input or, unless asked, anything. True if any exists."""
    existing = _leftovers(folder, outputs)
    places = {place for path in existing for place in (path.resolve(), path.absolute())}
    for source in inputs:
        if any(places & {path, *path.parents} for path in (source.resolve(), source.absolute())):
            raise InputError(f"{source}: the results would replace this input; change --out")
    if existing and not overwrite:
        raise InputError(
            f"{existing[0]}: exists already; choose another folder or pass --overwrite"
        )
    return bool(existing)


@contextmanager
def output_folder(
    folder: Path,
    outputs: Iterable[str],
    overwrite: bool,
    inputs: Iterable[Path] = (),
    resume: bool = False,
) -> Iterator[Path]:
    """The folder to write into. Earlier `outputs` go only once the new ones are complete.

    `outputs` also names what an earlier run may have written and this one does not. With
    `resume`, it is the folder that holds the latest of them.
    """
    outputs = sorted(set(outputs))
    exists = check_outputs(folder, outputs, overwrite or resume, inputs)
    earlier = _leftovers(folder, outputs)
    unfinished = [home for home in folder.glob(f"{STAGING}*") if _leftovers(home, outputs)]
    if not exists or (resume and not unfinished):
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
        return
    if resume:
        staging = max(unfinished, key=lambda home: home.stat().st_mtime)
        earlier = [path for path in earlier if staging not in path.parents]
    else:
        staging = Path(tempfile.mkdtemp(prefix=STAGING, dir=folder))
    try:
        yield staging
    except BaseException:
        with suppress(OSError):
            staging.rmdir()
        if staging.exists():
            print(f"The earlier results are kept; the new frames are in {staging}", file=sys.stderr)
        raise
    remove_outputs(folder, (path.relative_to(folder) for path in earlier))
    for name in outputs:
        if (staging / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / name).rename(folder / name)
    shutil.rmtree(staging, ignore_errors=True)
    for other in folder.glob(f"{STAGING}*"):  # a run that was killed before its first frame
        with suppress(OSError):
            other.rmdir()
