"""Users' rows as a matrix of numbers, and the checks on its cells that all measures share."""

import contextlib
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.tables import Kinds, Schema, as_matrix, as_table

#: A table's columns, or the width of a plain matrix, for which a schema would be slow to make.
Layout: TypeAlias = Schema | int


def as_schema(layout: Layout) -> Schema:
    if isinstance(layout, Schema):
        return layout
    return Schema.fit(as_table(np.zeros((1, layout))), dict.fromkeys(range(layout), "numeric"))


def fit_layout(X: Any, kinds: Kinds | None = None) -> tuple[Array, Layout]:
    """The rows as numbers, which may share memory with ``X``, and what it takes to read more like them."""
    rows = None if kinds else as_matrix(X)
    if rows is not None:
        refuse_empty(rows)
        return rows, rows.shape[1]
    table = as_table(X)
    schema = Schema.fit(table, kinds)
    return schema.encode(table), schema


def origins(layout: Layout) -> Array:
    """What was taken off each column: a schema reads very large integers as exact offsets."""
    return np.array([float(column.origin) for column in layout.used] if isinstance(layout, Schema) else [0.0])


def read_like(layout: Layout, data: Any) -> Array:
    """More rows as numbers, which may share memory with ``data``."""
    if isinstance(data, list | tuple) and not data:
        return np.empty((0, len(as_schema(layout).used)))
    rows = None if isinstance(layout, Schema) else as_matrix(data)
    return rows if rows is not None and rows.shape[1] == layout else as_schema(layout).encode(as_table(data))


@contextlib.contextmanager
def reading(argument: str) -> Iterator[None]:
    """Say which of two arguments an error is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In {argument}: {error}") from None


def all_finite(rows: Array) -> bool:
    """Checked a block at a time, since a mask of all the rows would be as slow as copying them."""
    step = 1 + 2**17 // max(1, rows.shape[1])
    return all(np.isfinite(rows[start : start + step]).all() for start in range(0, len(rows), step))


def first_cell(marked: Array, layout: Layout) -> tuple[tuple[int, int], str]:
    """The position of the first marked cell, and the words that point a user to it."""
    row, column = divmod(int(marked.argmax()), marked.shape[1])
    name = layout.used[column].name if isinstance(layout, Schema) else column
    return (row, column), f"Row {row}, column {name!r}"


def refuse_empty(rows: Array) -> None:
    if not rows.size:
        raise ValueError(f"The table has no {'columns' if len(rows) else 'rows'} to compare.")


def refuse_categories(layout: Layout, user: str, remedy: str) -> None:
    others = [column for column in layout.used if not column.is_number] if isinstance(layout, Schema) else []
    if others:
        more = ", ".join(repr(column.name) for column in others[1:10])
        raise ValueError(
            f"Column {others[0].name!r} is {others[0].kind}, and {user} takes only numbers. {remedy}"
            + (f" The same goes for {more}{' and more' * (len(others) > 10)}." if more else "")
        )


def refuse_infinity(rows: Array, layout: Layout, gap: str = "NaN") -> None:
    if (infinite := np.isinf(rows)).any():
        raise ValueError(
            f"{first_cell(infinite, layout)[1]} is infinite, which no measure can take. "
            f"Replace it with a number, or with {gap}."
        )


def refuse_gaps_and_infinity(rows: Array, layout: Layout, measure: str) -> None:
    if not all_finite(rows):
        refuse_infinity(rows, layout, gap='NaN and use metric="gower"')
        raise ValueError(
            f"{first_cell(np.isnan(rows), layout)[1]} is missing (NaN), which {measure} distance "
            'cannot take. Fill the gap, or use metric="gower", which passes over gaps.'
        )
