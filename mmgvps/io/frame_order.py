"""The order in time of frames, from their names."""

import re
from collections.abc import Collection
from datetime import datetime, timezone
from decimal import Decimal
from typing import Any

from dateutil import parser

from mmgvps.errors import InputError
from mmgvps.io.files import natural_key

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_STAMP = re.compile(
    rf"""(?P<before>.*?)(?<!\d)
    (?P<date>
        (?:19|20)\d\d(?:\d{{4}}|[-_.](?:\d\d?|{_MONTH})[-_.]\d\d?)
        | (?:\d\d?[-_. ]?{_MONTH}|{_MONTH}[-_. ]?\d\d?|\d\d?[-_.]\d\d?)[-_., ]*(?:19|20)\d\d
    )
    (?:[-_T ]|[-_ ]at[-_ ])?
    (?P<clock>\d{{6}}|\d\d?[-_.:h]\d\d?[-_.:m]\d\d?) (?P<fraction>[.,]\d+)? s?
    [-_\s]?(?P<half>[ap]m)? (?P<zone>[+]\d\d:?\d\d|(?<=T\d\d.\d\d.\d\d)-\d\d:\d\d)?
    (?P<after>.*)""",
    re.VERBOSE | re.IGNORECASE,
)
_DECIMAL = re.compile(r"(.*?)(?<![\d.])(\d+(?:[.,]\d+)?(?:e[-+]\d+)?)(\D*)")


def in_time_order(names: Collection[str]) -> list[str]:
    """Sort by dates and times, or by decimal seconds, where all names are such; else naturally."""
    natural = sorted(names, key=natural_key)
    return (_by_dates(natural) or _by_decimals(natural) or natural) if len(names) > 1 else natural


def _matches(pattern: re.Pattern[str], names: list[str]) -> list[re.Match[str]]:
    """None, unless all the names match with the same text before the stamp."""
    found: list[re.Match[str]] = []
    for name in names:
        if not (match := pattern.fullmatch(name)) or (found and match[1] != found[0][1]):
            return []
        found.append(match)
    return found


def _by_decimals(names: list[str]) -> list[str]:
    matches = _matches(_DECIMAL, names)
    fractions = {part for match in matches for part in re.findall(r"[.,](\d+)$", match[2])}
    # No decimal of varying length is written as 1.10: there the second number counts, as after 1.9.
    if len(set(map(len, fractions))) > 1 and any(f != "0" and f[-1] == "0" for f in fractions):
        return []
    return [m[0] for m in sorted(matches, key=lambda m: Decimal(m[2].replace(",", ".")))]


def _by_dates(names: list[str]) -> list[str]:
    matches, orders = _matches(_STAMP, names), []
    for day_first in (False, True):
        try:
            days = {date: _day(date, day_first) for date in {match["date"] for match in matches}}
            moments = {match[0]: _moment(days[match["date"]], match) for match in matches}
        except (ValueError, OverflowError):
            continue
        orders.append(sorted(moments, key=moments.__getitem__))
    if orders and orders[0] != orders[-1]:
        raise InputError(
            f"the order of {names[0]} and the other frames depends on whether the day or the month "
            "comes first; rename them with the year first"
        )
    return orders[0] if orders else []


def _day(text: str, day_first: bool) -> datetime:
    numbers = re.fullmatch(r"(\d\d?)\D(\d\d?)\D+(\d{4})", text)
    if not numbers:
        return parser.parse(re.sub("[_.]", "-", text))
    first, second, year = map(int, numbers.groups())
    return datetime(year, *((second, first) if day_first else (first, second)))


def _moment(day: datetime, match: re.Match[str]) -> tuple[Any, ...]:
    clock = ":".join(re.findall(r"\d\d?", match["clock"]))
    moment = parser.parse(f"{clock} {match['half'] or ''} {match['zone'] or ''}", default=day)
    fraction = Decimal(f"0.{(match['fraction'] or '.0')[1:]}")
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc), fraction
