"""An output folder that never loses an earlier run or an input."""

import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mmgvps.errors import InputError


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def check_outputs(
    folder: Path, outputs: Iterable[str], overwrite: bool, inputs: Iterable[Path] = ()
) -> bool:
    """Refuse outputs that would replace an input or, unless asked, anything. True if any exists."""
    existing = [folder / name for name in outputs if (folder / name).exists()]
    for source in inputs:
        for path in existing:
            if source.resolve().is_relative_to(path.resolve()):
                raise InputError(f"{source}: the results would replace this input; change --out")
    if existing and not overwrite:
        raise InputError(
            f"{existing[0]}: exists already; choose another folder or pass --overwrite"
        )
    return bool(existing)


@contextmanager
def output_folder(
    folder: Path, outputs: Iterable[str], overwrite: bool, inputs: Iterable[Path] = ()
) -> Iterator[Path]:
    """The folder to write `outputs` into. Earlier ones are replaced only once all are complete."""
    outputs = sorted(set(outputs))
    if not check_outputs(folder, outputs, overwrite, inputs):
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
        return
    staging = Path(tempfile.mkdtemp(prefix="unfinished-", dir=folder))
    try:
        yield staging
    except BaseException:
        if any(staging.iterdir()):
            print(f"The earlier results are kept; the new frames are in {staging}", file=sys.stderr)
        else:
            staging.rmdir()
        raise
    for name in outputs:
        _remove(folder / name)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).rename(folder / name)
    shutil.rmtree(staging)
