"""Columns from NumPy arrays and Python objects, with every form of missing value made one."""

from __future__ import annotations

import datetime as dt
import numbers
import sys
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from types import NoneType
from typing import Any

import numpy as np

from nearkin.tables.columns import EXACT_INTEGERS, GAP, Array, Column, code_array, fits_float, object_array

_GLANCE = 8


def from_array(array: Array) -> Column:
    """A column that holds a copy of a 1-D array of any dtype, masked or not."""
    if type(array) is not np.ndarray and np.ma.isMaskedArray(array):
        if array.dtype.kind in "biufMm":
            return with_gaps(np.ma.getdata(array), np.ma.getmaskarray(array))
    elif array.dtype.kind in "biufMm":
        return Column(np.array(array))
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: give the real and imaginary parts a column each.")
    return from_cells(array.tolist())


def with_gaps(values: Array, gaps: Array) -> Column:
    """A column of numbers or times that is missing where `gaps` is true."""
    if not gaps.any():
        return Column(values.copy())
    if values.dtype.kind == "b" or not (fits_float(values) or fits_float(values[~gaps])):
        return code_array(values, gaps)
    values = values.astype(np.float64 if values.dtype.kind in "iu" else values.dtype)
    values[gaps] = None  # NumPy stores this as NaN or NaT
    return Column(values)


def from_cells(cells: Sequence[Any]) -> Column:
    """A column of Python objects of any mix of types."""
    if len(cells) and type(cells[0]) is float and set(map(type, cells)) == {float}:
        return Column(np.array(cells))
    try:
        distinct, codes = factorize(cells)
    except TypeError:
        return Column(object_array(cells))
    return from_distinct(distinct, codes)


def from_distinct(distinct: Sequence[Any], codes: Array) -> Column:
    """A column from values and each row's position among them: plain if all are numbers or times."""
    column = _code(distinct, codes)
    if column.holds_objects or column.values.dtype.kind == "b" or not fits_float(column.values):
        return column
    return Column(column.cells())


def from_categories(categories: Sequence[Any], codes: Array, *, ordered: bool) -> Column:
    """A column whose source declares its categories. Only ordered ones keep those that no row holds."""
    column = replace(_code(categories, codes), categorical=True, ordered=ordered)
    return column if ordered else column.compact()


def factorize(cells: Sequence[Any]) -> tuple[list[Any], Array]:
    """The distinct cells other than None, in order of appearance, and each cell's position among them."""
    positions = dict.fromkeys(cells, GAP)
    positions.pop(None, None)
    distinct = list(positions)
    if len(distinct) == len(cells):
        return distinct, np.arange(len(cells), dtype=np.int32)
    positions.update(zip(distinct, range(len(distinct)), strict=True))
    positions[None] = GAP
    return distinct, np.fromiter(map(positions.__getitem__, cells), np.int32, len(cells))


def recode(column: Column, replacements: Sequence[Any]) -> Column:
    """A coded column with each value replaced. Equal replacements merge, and None makes a gap."""
    distinct, positions = factorize(replacements)
    codes = column.codes if len(distinct) == len(replacements) else column.spread(positions, GAP)
    return replace(column, values=object_array(distinct), codes=codes)


def whole_if_possible(column: Column) -> Column:
    """Floats as integers if all are whole, since in text 12 and 12.0 are two spellings of one number."""
    values = column.values
    if values.dtype.kind != "f" or not all(map(float.is_integer, values[:_GLANCE].tolist())):
        return column
    if not -EXACT_INTEGERS < values.min(initial=0) <= values.max(initial=0) < EXACT_INTEGERS:  # or NaN
        return column
    whole = values.astype(np.int64)
    return replace(column, values=whole) if (whole == values).all() else column


def narrow(column: Column) -> Column:
    """A coded column of objects under the one NumPy type that holds them all exactly, if there is one."""
    return replace(column, values=_narrowest_array(column.values))


def plain_value(value: Any) -> Any:
    """A cell as a built-in type, or None if it is any library's missing value or blank text."""
    if isinstance(value, str):
        return str.__str__(value) if value.strip() else None
    if value is None or type(value) in (int, bool, float):
        return value if value == value else None
    if value is getattr(sys.modules.get("pandas"), "NA", None) or value != value:
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bytes):
        return plain_value(value.decode(errors="backslashreplace"))
    if isinstance(value, numbers.Integral):
        return value if isinstance(value, bool) else int(value)
    if isinstance(value, Decimal) and value.is_finite() and value == int(value):
        return int(value)
    if isinstance(value, numbers.Real | Decimal):
        return float(value)
    if isinstance(value, dt.datetime):
        return value.astimezone(dt.UTC).replace(tzinfo=None) if value.tzinfo else value
    if isinstance(value, dt.date):
        return dt.datetime(value.year, value.month, value.day)
    if isinstance(value, dt.time):
        return dt.datetime.combine(dt.date.min, value, tzinfo=None) - dt.datetime.min
    return value


def _code(distinct: Sequence[Any], codes: Array) -> Column:
    column = Column(object_array(distinct), codes.astype(np.int32))
    types = set(map(type, distinct))
    if types <= {str} and all(map(str.strip, distinct)):
        return column
    if types <= {int, float, NoneType}:
        return narrow(recode(column, [value if value == value else None for value in distinct]))
    return narrow(recode(column, list(map(plain_value, distinct))))


def _narrowest_array(objects: Array) -> Array:
    types = set(map(type, objects))
    if not types:
        return objects
    if types == {bool}:
        return objects.astype(bool)
    if types <= {bool, int}:
        low, high = objects.min(), objects.max()
        if low >= -(2**63) and high < 2**63:
            return objects.astype(np.int64)
        return objects.astype(np.uint64) if low >= 0 and high < 2**64 else objects
    if types <= {bool, int, float}:
        exact = int not in types or all(abs(n) <= EXACT_INTEGERS for n in objects if type(n) is int)
        return objects.astype(np.float64) if exact else objects
    if all(issubclass(kind, dt.datetime) for kind in types):
        return objects.astype("M8[us]")
    if all(issubclass(kind, dt.timedelta) for kind in types):
        return objects.astype("m8[us]")
    return objects
