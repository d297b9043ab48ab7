"""Listing, naming and safely writing files."""

import json
import os
import re
from codecs import BOM_BE, BOM_LE
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmgvps.errors import InputError


@contextmanager
def blaming(path: Path | str, *causes: type[Exception]) -> Iterator[None]:
    """Turn a failure to read or parse into an `InputError` that starts with the file's name."""
    failures: tuple[type[Exception], ...] = (OSError, ValueError, EOFError, *causes)
    try:
        yield
    except failures as error:
        cause = getattr(error, "strerror", None) or str(error)
        if getattr(error, "filename", None) not in (None, str(path), str(Path(path).absolute())):
            cause = str(error)  # names the other file
        if isinstance(error, KeyError):
            cause = f"has no entry {error}"
        if cause.startswith(f"{path}: "):
            raise
        raise InputError(f"{path}: {cause}") from error


def natural_key(name: str) -> list[Any]:
    """Sorts `2.png` before `10.png`."""
    parts = re.split(r"([0-9]+)", name)
    return [[int(part) if i % 2 else part.lower() for i, part in enumerate(parts)], name]


def some(names: Iterable[object], most: int = 8) -> str:
    """A list for an error message, cut after `most` entries."""
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return (", ".join(texts[:most]) or "nothing") + more


def entries(folder: Path) -> list[Path]:
    """What a folder holds, in natural order, without hidden files."""
    if not folder.is_dir():
        nearest = next(parent for parent in folder.absolute().parents if parent.is_dir())
        found = some(path.name for path in entries(nearest))
        raise InputError(f"{folder}: no such folder; {nearest} holds {found}")
    visible = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(visible, key=lambda path: natural_key(path.name))


def subfolders(folder: Path) -> list[Path]:
    """The folders in `folder`, of which there must be at least one."""
    everything = entries(folder)
    found = [path for path in everything if path.is_dir()]
    if not found:
        raise InputError(f"{folder}: expected subfolders, found {some(p.name for p in everything)}")
    return found


def files_by_stem(folder: Path, suffixes: Collection[str]) -> dict[str, Path]:
    """The files with one of the lower-case `suffixes`, in natural order."""
    files: dict[str, Path] = {}
    for path in entries(folder):
        if path.suffix.lower() in suffixes and files.setdefault(path.stem, path) != path:
            raise InputError(f"{path}: the same frame as {files[path.stem].name}; remove one")
    return files


def require_files(paths: Iterable[Path]) -> None:
    """Raise one error for all the files that are absent."""
    missing = [path for path in dict.fromkeys(paths) if not path.is_file()]
    if missing:
        raise MissingFilesError(missing)


class MissingFilesError(InputError):
    def __init__(self, paths: list[Path]) -> None:
        super().__init__(f"{len(paths)} missing file(s): {some(paths)}")
        self.paths = paths


def read_text(path: Path) -> str:
    """UTF-8 or, as its byte order mark says, UTF-16."""
    with blaming(path):
        data = path.read_bytes()
        return data.decode("utf-16" if data[:2] in (BOM_LE, BOM_BE) else "utf-8-sig")


def read_json(path: Path) -> Any:
    with blaming(path):
        return json.loads(path.read_bytes())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden path to write to, which becomes `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes | memoryview) -> None:
    with blaming(path), replacing(path) as partial:
        partial.write_bytes(data)


def append_lines(path: Path, lines: Iterable[str]) -> None:
    """Add all the lines, which have their ends, or on a full disk none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    size = path.stat().st_size if path.exists() else 0
    with blaming(path):
        try:
            with path.open("a", encoding="utf-8") as file:
                file.write("".join(lines))
        except OSError:
            os.truncate(path, size)
            raise


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    write_bytes(path, json.dumps(value, indent=indent, allow_nan=False).encode() + b"\n")
