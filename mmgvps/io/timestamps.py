"""The times of frames, from a file or from their names."""

import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

import numpy as np

from mmgvps.errors import InputError
from mmgvps.io.files import blaming, read_text
from mmgvps.io.video import Footage

MAX_STEP = 10.0  # seconds between frames; more is taken for a smaller unit
_NUMBER = re.compile(r"(\D*)(\d+(?:\.\d+)?)(\D*)")


def read_timestamps(path: Path, footage: Footage) -> list[float]:
    """Seconds since the first frame, from lines of seconds or of dates such as KITTI's.

    A file with more lines than a folder has frames is indexed by the numbers in their names.
    """
    with blaming(path):
        lines = [line.strip() for line in read_text(path).splitlines()]
        lines = [line for line in lines if line and not line.startswith("#")]
        count = footage.video.count() if footage.video else footage.length
        if len(lines) != count:
            numbers = numbers_in(footage.names or ()) or [Decimal(len(lines))]
            if max(numbers) >= len(lines) or any(number % 1 for number in numbers):
                raise InputError(f"has {len(lines)} times for {count} frames")
            lines = [lines[int(number)] for number in numbers]
        if ":" in lines[0]:
            dates = np.array([line.removesuffix("Z") for line in lines], "datetime64[ns]")
            times = (dates - dates[0]) / np.timedelta64(1, "s")
        else:
            times = np.array(lines, float) - float(lines[0])
        steps = np.diff(times)
        if not (rising := (steps > 0) & np.isfinite(steps)).all():
            at = rising.argmin()
            raise InputError(f"the times must rise, but go from {lines[at]} to {lines[at + 1]}")
        if len(steps) and np.median(steps) > MAX_STEP:
            raise InputError(f"has steps of {np.median(steps):g}, which cannot be seconds")
        return times.tolist()


def numbers_in(names: Sequence[str]) -> list[Decimal]:
    """The one number in each name, such as a count or a time stamp. Empty unless all have one."""
    matches = [_NUMBER.fullmatch(name) for name in names]
    return [Decimal(match[2]) for match in matches if match] if all(matches) else []


def stamps_in(names: Sequence[str]) -> list[Decimal]:
    """Those numbers if they are times, in whatever unit, and do not count frames."""
    numbers = numbers_in(names)
    return numbers if any(number % 1 or number > 10**11 for number in numbers) else []


def check_no_gaps(footage: Footage) -> None:
    """Refuse numbered frames with gaps, whose speeds a steady rate would make too high."""
    names = footage.names or []
    steps = np.diff(np.array(numbers_in(names))).astype(float)
    if len(steps) and steps.max() > 1.5 * steps.min() > 0:
        before, after = names[steps.argmax() :][:2]
        raise InputError(
            f"{footage.path}: frames were dropped between {before} and {after}, so no steady rate "
            "gives true speeds; give --timestamps"
        )
