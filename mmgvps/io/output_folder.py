"""An output folder that never loses an earlier run or an input."""

import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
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


def remove_outputs(folder: Path, outputs: Iterable[str | Path]) -> None:
    """Also the folders below `folder` that this leaves empty."""
    for name in outputs:
        _remove(folder / name)
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()


class OutputFolder:
    """`outputs` are paths in it. They include what an earlier run wrote and this one does not.

    Attributes:
        homes: The folder, and those in it of the runs that were unfinished when this one began.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.homes = path, [path, *path.glob(f"{STAGING}*")]

    def _leftovers(self, outputs: Iterable[str]) -> list[Path]:
        return [home / name for name in outputs for home in self.homes if (home / name).exists()]

    def check(self, outputs: Iterable[str], overwrite: bool, inputs: Iterable[Path] = ()) -> None:
        """Refuse outputs that would replace an input or, unless asked, anything."""
        existing = self._leftovers(outputs)
        places = {place for path in existing for place in (path.resolve(), path.absolute())}
        for source in inputs if places else ():
            if any(places & {p, *p.parents} for p in (source.resolve(), source.absolute())):
                raise InputError(f"{source}: the results would replace this input; change --out")
        if existing and not overwrite:
            raise InputError(
                f"{existing[0]}: exists already; choose another folder or pass --overwrite"
            )

    @contextmanager
    def open(self, outputs: Sequence[str], overwrite: bool, resume: bool = False) -> Iterator[Path]:
        """The folder to write into. Earlier `outputs` go only once the new ones are complete.

        With `resume`, it is the folder that holds the latest of them.
        """
        self.check(outputs, overwrite or resume)
        earlier = self._leftovers(outputs)
        unfinished = [home for home in self.homes[1:] if any(home in p.parents for p in earlier)]
        if not earlier or (resume and not unfinished):
            self.path.mkdir(parents=True, exist_ok=True)
            yield self.path
            return
        if resume:
            staging = max(unfinished, key=lambda home: home.stat().st_mtime)
        else:
            staging = Path(tempfile.mkdtemp(prefix=STAGING, dir=self.path))
        try:
            yield staging
        except BaseException:
            with suppress(OSError):
                staging.rmdir()
            if staging.exists():
                print(
                    f"The earlier results are kept; the new ones are in {staging}", file=sys.stderr
                )
            raise
        old = (path for path in earlier if staging not in path.parents)
        remove_outputs(self.path, (path.relative_to(self.path) for path in old))
        for name in outputs:
            if (staging / name).exists():
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (staging / name).rename(self.path / name)
        shutil.rmtree(staging, ignore_errors=True)
