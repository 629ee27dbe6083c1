"""Users' rows as a matrix of numbers, and the checks on its cells that all measures share."""

from typing import Any, TypeAlias

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.tables import Schema, as_matrix, as_table

#: A table's columns, or the width of a plain matrix, for which a schema would be slow to make.
Layout: TypeAlias = Schema | int


def as_schema(layout: Layout) -> Schema:
    if isinstance(layout, Schema):
        return layout
    return Schema.fit(as_table(np.zeros((1, layout))), dict.fromkeys(range(layout), "numeric"))


def fit_layout(X: Any) -> tuple[Array, Layout]:
    """The rows as numbers, which may share memory with ``X``, and what it takes to read more like them."""
    rows = as_matrix(X)
    if rows is not None:
        refuse_empty(rows)
        return rows, rows.shape[1]
    table = as_table(X)
    schema = Schema.fit(table)
    return schema.encode(table), schema


def read_like(layout: Layout, data: Any) -> Array:
    """More rows as numbers, which may share memory with ``data``."""
    if isinstance(data, list | tuple) and not data:
        return np.empty((0, len(as_schema(layout).used)))
    rows = None if isinstance(layout, Schema) else as_matrix(data)
    return rows if rows is not None and rows.shape[1] == layout else as_schema(layout).encode(as_table(data))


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
    for column in layout.used if isinstance(layout, Schema) else ():
        if not column.is_number:
            raise ValueError(
                f"Column {column.name!r} is {column.kind}, and {user} takes only numbers. {remedy}"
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
