"""Columns of text read as numbers or dates, with a message for each cell that does not fit."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Literal

import numpy as np

from nearkin.tables.cells import from_distinct, whole_if_possible
from nearkin.tables.columns import Array, Column, Spelling
from nearkin.tables.dates import read_date, read_dates
from nearkin.tables.names import Name, quoted
from nearkin.tables.numerals import read_numbers, read_numeral
from nearkin.tables.words import TRUTH, marks_gap

Target = Literal["number", "date"]

_ALREADY = {"number": (int, float), "date": (dt.datetime, dt.timedelta)}
_PLAIN = {
    "number": (re.compile(r"(-?\d{1,15}(\.\d*)?([eE][+-]?\d\d?)?)", re.ASCII), "nan", "f8"),
    "date": (
        re.compile(r"(\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?)?)Z?", re.ASCII),
        "NaT",
        "M8[us]",
    ),
}
_DOUBTS = {
    "number": ("whether its punctuation marks decimals or thousands", "decimal='.' or decimal=','"),
    "date": ("whether the day or the month comes first", "dayfirst=True or dayfirst=False"),
}
_SAMPLE_SIZE = 64


@dataclass(frozen=True)
class Attempt:
    """A reading of each distinct value of a column. Gaps and strays read as None."""

    column: Column
    target: Target
    readings: list[Any] | Array
    """An array if NumPy could read every value, with NaN or NaT for gaps."""
    strays: list[int]
    doubts: list[int]
    spelling: Spelling

    def finish(self, name: Name, remedy: str) -> Column:
        """The column as read, or a ValueError for its first stray or ambiguous cell."""
        if self.strays:
            row, value = self.column.first_row(self.strays)
            others = self.column.counts()[self.strays].sum() - 1
            unit = f" in {self.spelling.unit!r}" if self.spelling.unit else ""
            raise ValueError(
                f"Row {row} of column {name!r} holds {quoted(value)}, where a {self.target}{unit} is expected"
                f"{f' (one of {others + 1:,} such cells)' if others else ''}. {remedy}"
            )
        if self.doubts:
            row, value = self.column.first_row(self.doubts)
            question, options = _DOUBTS[self.target]
            raise ValueError(
                f"Row {row} of column {name!r} holds {quoted(value)}, and nothing shows {question}. "
                f"Read the file with {options}, or convert the column first."
            )
        assert self.column.codes is not None
        if isinstance(self.readings, np.ndarray):
            column = Column(self.column.spread(self.readings, None))
        else:
            column = from_distinct(self.readings, self.column.codes)
        return replace(whole_if_possible(column), spelling=self.spelling)


def attempt(column: Column, target: Target, spelling: Spelling) -> Attempt:
    """Try to read a column of objects as numbers or as dates."""
    column = column.compact()
    values = column.objects()
    if plain := _attempt_plainly(column, values, target, spelling):
        return plain
    texts = [value.strip() if isinstance(value, str) else "" for value in values]
    read: Callable[..., tuple[list[Any], Spelling, list[int]]] = (
        read_numbers if target == "number" else read_dates
    )
    readings, spelling, doubts = read(texts, spelling)
    strays = []
    for at in [at for at, reading in enumerate(readings) if reading is None]:
        if isinstance(values[at], _ALREADY[target]):
            readings[at] = values[at]
        elif not (isinstance(values[at], str) and marks_gap(texts[at])):
            strays.append(at)
    are_truths = target == "number" and all(texts[at].lower() in TRUTH for at in strays)
    if strays and are_truths and set(readings) <= {None, 0, 1}:
        for at in strays:
            readings[at] = TRUTH[texts[at].lower()]
        strays = []
    return Attempt(column, target, readings, strays, doubts, spelling)


def _attempt_plainly(column: Column, values: list[Any], target: Target, spelling: Spelling) -> Attempt | None:
    """The usual column, as a program writes it, which NumPy reads several times as fast."""
    if set(map(type, values)) != {str}:
        return None
    if target == "number":
        has_points = any("." in value and not marks_gap(value) for value in values)
        if has_points and (spelling.decimal == "," or (spelling.points_in_doubt and not spelling.decimal)):
            return None
        spelling = spelling._replace(
            decimal="." if has_points else spelling.decimal, unit=spelling.unit or ""
        )
    pattern, gap, dtype = _PLAIN[target]
    texts = [match[1] if match else gap for match in map(pattern.fullmatch, values)]
    if not all(marks_gap(value) for value, text in zip(values, texts, strict=True) if text is gap):
        return None
    try:
        return Attempt(column, target, np.array(texts, dtype), [], [], spelling)
    except ValueError:  # such as the 30th of February
        return None


def may_hold(values: Array, target: Target) -> bool:
    """A quick look at some of the values, which spares a column of words the full attempt."""
    read = read_numeral if target == "number" else read_date
    some = sample(values)
    texts = [value for value in some if isinstance(value, str)]
    lacking = len(some) // 8 + 1
    if len(texts) < len(some):
        lacking -= sum(isinstance(value, _ALREADY[target]) for value in some)
    fitting = (text for text in texts if read(text) or text.lower() in TRUTH)
    return lacking <= 0 or len(list(islice(fitting, lacking))) == lacking


def sample(values: Array, size: int = _SAMPLE_SIZE) -> list[Any]:
    """Between `size` and twice as many values, evenly spaced, or all if there are fewer."""
    some: list[Any] = values[:: max(1, len(values) // size)].tolist()
    return some
