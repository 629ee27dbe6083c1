"""The inner form of a column, whichever library or file it came from."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

GAP = -1
"""The code of a missing cell. As an index it picks whatever is appended to the distinct values."""

EXACT_INTEGERS = 2**53
"""float64 holds every integer up to this size."""

_GLANCE = 8192
"""So many rows usually hold every category of a long column, which spares counting them all."""
_SPARSE = 8
"""With so many values for each row, sorting the rows' codes is quicker than counting every value."""
_SPARE_MARKS = 2**18


class Spelling(NamedTuple):
    """How a column's values are written as text. None stands for not known."""

    decimal: str | None = None
    dayfirst: bool | None = None
    unit: str | None = None
    any_case: bool = False
    """Whether letter case and stray spaces are slips of typing, as in a file."""
    points_in_doubt: bool = False
    """Whether 1.234 may well mean 1234, as in a file that is not separated by commas."""
    gaps: frozenset[str] | None = None
    """The texts that the user said mark a gap, instead of the usual ones."""

    def or_else(self, other: Spelling) -> Spelling:
        """This spelling, with what it leaves open taken from `other`."""
        return self._replace(
            decimal=self.decimal or other.decimal,
            dayfirst=other.dayfirst if self.dayfirst is None else self.dayfirst,
            unit=other.unit if self.unit is None else self.unit,
            any_case=self.any_case or other.any_case,
        )


UNKNOWN_SPELLING = Spelling()


@dataclass(frozen=True, eq=False, slots=True)
class Column:
    """Cells, either plain or coded. Its arrays are its own and are never written to.

    A plain column has one entry of `values` per row, with NaN or NaT for gaps. A coded column has
    one entry per distinct value and a code per row, so work on text is done once per value.

    A file's identifiers may be packed in NumPy's own strings, which are all trimmed and none a gap's
    marker. `coded`, `compact` and `cells` give them as objects, like any other text.
    """

    values: Array
    codes: Array | None = None
    categorical: bool = False
    """Whether the source's own type says that these are categories."""
    ordered: bool = False
    spelling: Spelling = UNKNOWN_SPELLING

    def __len__(self) -> int:
        return len(self.values if self.codes is None else self.codes)

    @property
    def holds_numbers(self) -> bool:
        return self.values.dtype.kind in "biuf"

    @property
    def holds_objects(self) -> bool:
        return self.values.dtype.kind in "OT"

    @property
    def is_packed(self) -> bool:
        return self.values.dtype.kind == "T"

    @property
    def is_nested(self) -> bool:
        """Whether the cells are lists, dicts or the like, which can be carried but not compared."""
        return self.codes is None and self.holds_objects

    def take(self, rows: Any) -> Column:
        values, codes = (self.values[rows], None) if self.codes is None else (self.values, self.codes[rows])
        return Column(values, codes, self.categorical, self.ordered, self.spelling)  # `replace` is slow

    def spelt(self, spelling: Spelling) -> Column:
        return Column(self.values, self.codes, self.categorical, self.ordered, spelling)

    def spread(self, per_value: Array, gap: Any) -> Array:
        """One entry per row, from one entry for each of `values`."""
        if self.codes is None:
            return per_value
        return np.concatenate((per_value, np.array([gap], per_value.dtype))).take(self.codes)

    def coded(self) -> Column:
        """The same cells in coded form."""
        if self.codes is not None:
            return replace(self, values=self.values.astype(object)) if self.is_packed else self
        return code_array(self.values, self.values != self.values).spelt(self.spelling)

    def gaps(self) -> Array:
        """Which cells are missing."""
        if self.is_nested:
            return np.array([cell is None for cell in self.values], bool)
        return np.asarray(self.values != self.values if self.codes is None else self.codes == GAP)

    def counts(self) -> Array:
        """How many rows hold each value of a coded column."""
        assert self.codes is not None
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def first_row(self, positions: Sequence[int]) -> tuple[int, Any]:
        """The first row that holds one of these entries of `values`, and its value."""
        assert self.codes is not None
        row = int(np.isin(self.codes, positions).argmax())
        return row, self.objects()[self.codes[row]]

    def compact(self) -> Column:
        """The same cells, coded, without the values that no row holds."""
        return self.held().coded()

    def held(self) -> Column:
        """As `compact`, but what is packed stays so."""
        if self.codes is None:
            return self.coded()
        if len(self.values) < _GLANCE < len(self) and self.take(slice(_GLANCE)).counts().all():
            return self
        if len(self.values) > _SPARSE * len(self):
            few = code_array(self.codes, self.codes == GAP)
            return replace(self, values=self.values[few.values], codes=few.codes)
        held = self.counts() > 0
        if held.all():
            return self
        codes = self.spread(np.cumsum(held, dtype=np.int32) - 1, GAP)
        return replace(self, values=self.values[held], codes=codes)

    def objects(self) -> list[Any]:
        """`values` as Python objects that are equal whichever type they were stored in."""
        values = self.values
        if values.dtype.kind in "Mm":
            values = values.astype(f"{values.dtype.kind}8[us]")
        elif values.dtype.kind == "f" and values.itemsize < 8:
            values = values.astype(str).astype(np.float64)  # 0.1 rather than 0.10000000149
        objects: list[Any] = values.tolist()
        return objects

    def cells(self) -> Array:
        """One value per row, read-only. Gaps are NaN, NaT or, among objects, None."""
        if self.is_packed:
            return self.compact().cells()
        values, gap = self.values, None
        if self.codes is None:
            cells = values.view()
        elif not (self.codes == GAP).any():
            cells = values.take(self.codes)
        else:
            if values.dtype.kind in "iuf" and fits_float(values):
                values = values.astype(np.float64)
            elif values.dtype.kind not in "Mm":
                values = values.astype(object)
            cells = self.spread(values, gap)
        cells.flags.writeable = False
        return cells

    def labels(self) -> list[str]:
        """Each cell as text, and "" for a gap."""
        if self.is_nested:
            return [label(cell) for cell in self.values]
        if self.codes is None and self.values.dtype.kind in "iu":
            return list(map(str, self.values.tolist()))
        column = self.compact()
        values = column.objects()
        distinct = values if set(map(type, values)) <= {str} else list(map(label, values))
        texts: list[str] = column.spread(object_array(distinct), "").tolist()
        return texts


def code_array(values: Array, gaps: Array) -> Column:
    """A coded column of the `values` where `gaps` is false."""
    if not gaps.any():
        return Column(*ranked(values, np.int32))
    codes = np.full(len(values), GAP, np.int32)
    distinct, codes[~gaps] = ranked(values[~gaps], np.int32)
    return Column(distinct, codes)


def ranked(values: Array, dtype: type[np.integer] = np.int64) -> tuple[Array, Array]:
    """The distinct values in order, and each value's position among them.

    >>> ranked(np.array([7, -2, 7]))
    (array([-2,  7]), array([1, 0, 1]))
    """
    if values.dtype.kind in "iu" and len(values):
        low, high = int(values.min()), int(values.max())
        # Marking is several times as fast as sorting, until most of the marks would go unused.
        most = _SPARSE * len(values) + _SPARE_MARKS
        low = 0 if low >= 0 and high < most else low
        if high - low < most and high < EXACT_INTEGERS:
            offsets = values.astype(np.int64) - low if low else values.astype(np.int64, copy=False)
            is_held, positions = np.zeros(high - low + 1, bool), np.empty(high - low + 1, dtype)
            is_held[offsets] = True
            held = is_held.nonzero()[0]
            positions[held] = np.arange(len(held))
            return (held + low).astype(values.dtype, copy=False), positions.take(offsets)
    distinct, inverse = np.unique(values, return_inverse=True)
    return distinct, inverse.astype(dtype, copy=False)


def object_array(items: Sequence[Any]) -> Array:
    """A 1-D array of the items, even where they are sequences themselves."""
    return np.fromiter(items, dtype=object, count=len(items))


def fits_float(values: Array) -> bool:
    """Whether float64 holds these numbers exactly, and apart from the next."""
    if values.dtype.kind not in "iu" or values.itemsize < 8 or not values.size:
        return True
    return int(values.min()) > -EXACT_INTEGERS and int(values.max()) < EXACT_INTEGERS


def label(value: Any) -> str:
    """A value as a person would write it: 3 for 3.0, and a date without its midnight."""
    if value is None:
        return ""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)
