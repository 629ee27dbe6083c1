"""What training fixes about one column, and how that turns its cells into float64."""

from __future__ import annotations

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

import numpy as np

from nearkin.compiled.threads import cached_property
from nearkin.tables.columns import (
    EXACT_INTEGERS,
    UNKNOWN_SPELLING,
    Array,
    Column,
    Spelling,
    fits_float,
    label,
)
from nearkin.tables.conversion import parse, positions, presence, spell_out_compact_dates
from nearkin.tables.inference import Profile, check_comparable
from nearkin.tables.kinds import LEFT_OUT, Kind
from nearkin.tables.levels import Levels, in_order, stranger_code
from nearkin.tables.names import Name

Scale = Literal["number", "date", "duration"]


@dataclass(frozen=True)
class ColumnSpec:
    """One column of a `Schema`."""

    name: Name
    kind: Kind
    levels: tuple[Any, ...] = ()
    """The categories seen at fit, sorted; for an ordered column, its levels in their order."""
    is_number: bool = False
    """Whether the input held numbers or bools that were not declared as something else."""
    reason: str = field(default="", repr=False)
    """Why the column is left out of distances, if it is."""
    scale: Scale | None = field(default=None, repr=False)
    """What the column measures, if it is encoded as quantities and not as codes."""
    origin: int = field(default=0, repr=False)
    """Subtracted from large integers, and from dates in seconds, before they are rounded to float64."""
    spelling: Spelling = field(default=UNKNOWN_SPELLING, repr=False)

    @classmethod
    def fit(cls, name: Name, profile: Profile) -> ColumnSpec:
        kind, column = profile.kind, profile.column
        if kind in LEFT_OUT:
            is_number = column.holds_numbers and not profile.declared
            return cls(name, kind, is_number=is_number, reason=profile.reason)
        if kind == "text":
            return cls(name, kind)
        is_plain = column.holds_numbers and not (profile.declared or column.categorical)
        if kind == "binary" and is_plain:
            levels = (False, True) if column.values.dtype.kind == "b" else (0, 1)
            return cls(name, kind, levels, is_number=True, scale="number", spelling=column.spelling)
        if kind in ("numeric", "date"):
            scale = _scale(column) or ("date" if kind == "date" else "number")
            is_number = kind == "numeric" and scale == "number"
            return cls(
                name, kind, (), is_number, scale=scale, origin=_origin(column), spelling=column.spelling
            )
        seen = profile.order if kind == "ordered" else in_order(column.compact().objects())
        if kind == "nominal" and is_plain and fits_float(column.values):
            # Such numbers serve as their own codes, so that a table of numbers still suits every measure.
            return cls(name, kind, seen, is_number=True, scale="number", spelling=column.spelling)
        return cls(name, kind, seen, spelling=column.spelling)

    def encode(self, column: Column) -> Array:
        """The cells as numbers that float64 can take. The result may be the column's own array."""
        unit = column.spelling.unit
        if unit and self.spelling.unit and unit != self.spelling.unit:
            raise ValueError(
                f"Column {self.name!r} is in {unit!r}, but the training rows are in {self.spelling.unit!r}. "
                "Convert it to their unit."
            )
        if self.keeps_numbers and column.codes is None and column.holds_numbers:
            return column.values
        check_comparable(column, self.name)
        if self.scale:
            column = self.quantities(column)
            return column.spread(_offsets(column.values, self.origin), np.nan)
        if self.kind == "asymmetric":
            return presence(column, self.name)
        if self.kind == "ordered":
            return positions(column, self.name, self.lookup)
        column = column.coded()
        if self.kind == "text":
            codes = [stranger_code(label(value)) for value in column.objects()]
        else:
            codes = self.lookup.codes(column.objects(), column.spelling.any_case)
        return column.spread(np.array(codes, np.float64), np.nan)

    def quantities(self, column: Column) -> Column:
        """The column as numbers, dates or durations, whichever this one held at fit."""
        if self.kind == "date" and self.scale == "date":
            column = spell_out_compact_dates(column)
        column = parse(column, self.name, "number" if self.scale == "number" else "date", self.spelling)
        if _scale(column) == self.scale:
            return column
        coded = column.compact()
        if not len(coded.values):
            return Column(np.full(len(column), np.nan))
        row, value = coded.first_row(range(len(coded.values)))
        raise ValueError(
            f"Row {row} of column {self.name!r} holds the {_scale(column)} {label(value)}, but the training "
            f"rows hold {self.scale}s there. Convert the column to {self.scale}s."
        )

    @property
    def keeps_numbers(self) -> bool:
        """Whether encoding leaves a column of numbers as it is."""
        return self.scale == "number" and not self.origin

    @cached_property
    def lookup(self) -> Levels:
        return Levels(self.levels, self.spelling.any_case)


def _scale(column: Column) -> Scale | None:
    if not len(column.values):
        return None
    kind = column.values.dtype.kind
    return "date" if kind == "M" else "duration" if kind == "m" else "number"


def _origin(column: Column) -> int:
    values = column.values
    if values.dtype.kind == "f":
        return 0
    if values.dtype.kind == "M":
        known = values[~np.isnat(values)]
        return int(known.min().astype("M8[s]").astype(np.int64)) if len(known) else 0
    if column.holds_objects:
        integers = [value for value in values if type(value) is int]
    else:
        integers = [int(values.min()), int(values.max())] if values.dtype.kind in "iu" and len(values) else []
    low, high = min(integers, default=0), max(integers, default=0)
    if max(-low, high) < EXACT_INTEGERS:
        return 0
    if high - low <= 2 * EXACT_INTEGERS:
        return max(low, high - EXACT_INTEGERS)
    return min(max(low, 0), high)  # No origin makes such a range exact, so favour the values nearest zero.


def _offsets(values: Array, origin: int) -> Array:
    """`values - origin` in float64, rounded only after the subtraction. Times are in seconds."""
    kind = values.dtype.kind
    if kind in "Mm":
        seconds = values.astype(f"{kind}8[s]")
        fractions = (values - seconds) / np.timedelta64(1, "s")  # NaN at NaT
        return np.asarray(seconds.astype(np.int64) - float(origin) + fractions)
    if kind == "O":
        # By way of Decimal, an integer too large for float64 becomes infinity and not an exception.
        return np.array([Decimal(value - origin) for value in values], np.float64)
    if not origin:
        return values.astype(np.float64)
    if kind == "f":
        rounded = float(origin)
        return values.astype(np.float64) - rounded - float(origin - int(rounded))
    # Each half is exact in float64, and neither subtraction can wrap.
    high, low = np.divmod(values if kind == "u" and values.itemsize == 8 else values.astype(np.int64), 2**32)
    origin_high, origin_low = divmod(origin, 2**32)
    return np.asarray((high - float(origin_high)) * 2.0**32 + (low - float(origin_low)))
