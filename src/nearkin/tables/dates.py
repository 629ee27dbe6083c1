"""Dates and times as people write them: 2024-01-31T09:00Z, 31/01/2024, Jan 31, 2024, 09:30."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nearkin.tables.columns import Spelling

Moment = dt.datetime | dt.timedelta
"""A date and time in UTC, or a time of day as the time since midnight."""

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTHS = {name[:size]: at + 1 for at, name in enumerate(_MONTH_NAMES) for size in (3, 4, len(name))}

_MAY_BE_A_DATE = re.compile(r"\d\D+\d|[^\W\d]{3}\W*\d{4}")
"""Two numbers, or a month and a year."""
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_CLOCK = re.compile(
    r"(?:^|t|,? (?:at )?)(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?$"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH = r"(?P<month>[a-z]{3,9})\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_EITHER_ORDER = re.compile(rf"(?P<day>\d\d?)([-/])(?P<month>\d\d?)\2{_YEAR}")
_ONE_ORDER = [
    re.compile(r"(?P<year>\d{4})([-/.])(?P<month>\d\d?|[a-z]{3})\2(?P<day>\d\d?)"),
    re.compile(r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)"),
    re.compile(r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})"),
    re.compile(r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)"),
    re.compile(rf"{_DAY}\.?[-/ ]?{_MONTH},?[-/ ]?{_YEAR}"),
    re.compile(rf"{_MONTH}[-/ ]{_DAY},?[-/ ]{_YEAR}"),
    re.compile(rf"{_MONTH},?[- ](?P<year>\d{{4}})"),
]
_LONGEST = 64
_CENTURY_PIVOT = 69  # POSIX: 69 is 1969, and 68 is 2068


class Readings(NamedTuple):
    """A text's moment if days come before months, and if they come after; None where it cannot be."""

    day_first: Moment | None
    month_first: Moment | None


def read_date(text: str) -> Readings | None:
    """The readings of a text, or None if it is no date or time in either order."""
    if len(text) > _LONGEST or not _MAY_BE_A_DATE.search(text):
        return None
    text = _WEEKDAY.sub("", " ".join(text.lower().split()))
    time = dt.timedelta()
    if clock := _CLOCK.search(text):
        text, time = text[: clock.start()], _since_midnight(clock)
        if not text:
            return Readings(time, time)
    if match := _EITHER_ORDER.fullmatch(text):
        year, first, second = match.group("year", "day", "month")
        readings = Readings(_moment(year, second, first, time), _moment(year, first, second, time))
    elif match := next(filter(None, (form.fullmatch(text) for form in _ONE_ORDER)), None):
        only = _moment(match["year"], match["month"], match.groupdict().get("day", "1"), time)
        readings = Readings(only, only)
    else:
        return None
    return None if readings == (None, None) else readings


def read_dates(texts: Sequence[str], spelling: Spelling) -> tuple[list[Moment | None], Spelling, list[int]]:
    """Each text's moment or None, the spelling that they share, and the texts that it leaves in doubt."""
    readings = list(map(read_date, texts))
    dayfirst = _vote(readings) if spelling.dayfirst is None else spelling.dayfirst
    doubts = [at for at, r in enumerate(readings) if dayfirst is None and r and r.day_first != r.month_first]
    moments = [(r.day_first if dayfirst else r.month_first) if r else None for r in readings]
    # Bare times and dates are not on one scale, so the fewer of the two are strays.
    types = list(map(type, moments))
    usual = dt.timedelta if types.count(dt.timedelta) > types.count(dt.datetime) else dt.datetime
    return [m if type(m) is usual else None for m in moments], spelling._replace(dayfirst=dayfirst), doubts


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """The order of day and month that these texts prove, if any does."""
    return _vote(read_date(text) for text in texts if _EITHER_ORDER.match(text))


def _vote(readings: Iterable[Readings | None]) -> bool | None:
    day_first = month_first = 0
    for reading in filter(None, readings):
        day_first += reading.month_first is None
        month_first += reading.day_first is None
    return day_first >= month_first if day_first or month_first else None


def _since_midnight(clock: re.Match[str]) -> dt.timedelta:
    hour, minute = int(clock["hour"]), int(clock["minute"])
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "pm")
    if clock["sign"]:
        ahead = 60 * int(clock["zone_hour"]) + int(clock["zone_minute"] or 0)
        minute -= ahead if clock["sign"] == "+" else -ahead
    return dt.timedelta(hours=hour, minutes=minute, seconds=float((clock["second"] or "0").replace(",", ".")))


def _moment(year: str, month: str, day: str, time: dt.timedelta) -> dt.datetime | None:
    century = 0 if len(year) == 4 else 1900 if int(year) >= _CENTURY_PIVOT else 2000
    try:
        return dt.datetime(century + int(year), _MONTHS.get(month) or int(month), int(day)) + time
    except (ValueError, OverflowError):
        return None
