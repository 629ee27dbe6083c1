"""Users' rows as a matrix of numbers, dense or sparse, and the checks on cells that measures share."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from nearkin.compiled.threads import current_job
from nearkin.compiled.tiles import Array
from nearkin.measures.formulas import Rows
from nearkin.measures.sparse import SparseRows
from nearkin.tables import Kinds, Schema, Table, as_matrix, as_table, is_sparse

#: A table's columns, or the width of a plain matrix, for which a schema would be slow to make.
Layout: TypeAlias = Schema | int

_FEW_CELLS = 32  # Python tests so many before NumPy has started
_BLOCK_CELLS = 2**18
_MOST_CELLS_TO_FILL = 2**25


class SparseWidth(int):
    """The layout of a sparse matrix."""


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
    table = as_table(X, copy=False)
    schema = Schema.fit(table, kinds)
    return schema.numbers(table), schema


def as_labels(table: Table, names: Iterable[Any]) -> dict[Any, str]:
    """The kinds that keep those of these columns that a program gave as strings just as they are.

    They would otherwise be read as numbers or dates, as identifiers or as free text.
    """
    return dict.fromkeys(set(names) & set(table.undeclared_strings), "nominal")


def as_kept(table: Table, names: Iterable[Any]) -> dict[Any, str]:
    """The kinds that make labels of those of these columns that look like identifiers or free text."""
    kinds = table.kinds
    return {name: "nominal" for name in names if kinds[name] in ("identifier", "text")}


def origins(layout: Layout) -> Array | None:
    """What was taken off each column, if anything: a schema reads very large integers as exact offsets."""
    taken = [float(column.origin) for column in layout.used] if isinstance(layout, Schema) else []
    return np.array(taken) if any(taken) else None


def with_origins(rows: Array, layout: Layout) -> Array:
    taken = origins(layout)
    return rows if taken is None else rows + taken


def read_like(layout: Layout, data: Any) -> Rows:
    """More rows as numbers, dense or sparse like the fitted ones. They may share memory with ``data``."""
    if isinstance(layout, SparseWidth):
        rows = SparseRows.read(data if is_sparse(data) else _read_dense(int(layout), data))
        refuse_other_width(rows.width, layout)
        return rows
    if is_sparse(data):
        if np.prod(data.shape, dtype=float) > _MOST_CELLS_TO_FILL:
            raise ValueError(
                f"These sparse rows, of shape {data.shape}, are too many to make dense like the fitted rows. "
                "Fit on scipy.sparse.csr_array(rows), or pass fewer at a time."
            )
        data = data.toarray()
    return _read_dense(layout, data)


def _read_dense(layout: Layout, data: Any) -> Array:
    if isinstance(data, list | tuple) and not data:
        return np.empty((0, len(layout.used) if isinstance(layout, Schema) else layout))
    if isinstance(layout, int) and (rows := as_matrix(data)) is not None:
        refuse_other_width(rows.shape[1], layout)
        return rows
    return as_schema(layout).numbers(as_table(data, copy=False))


@contextlib.contextmanager
def reading(argument: str) -> Iterator[None]:
    """Say which of two arguments an error is about."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In {argument}: {error}") from None


def first_cell(rows: Rows, is_wanted: Callable[[Array], Array]) -> tuple[int, int, float] | None:
    """The row, column and value of the first cell, or sparse entry, that passes a test."""
    if isinstance(rows, SparseRows):
        marked = is_wanted(rows.entries.values)
        return (
            (*rows.cell_of(int(marked.argmax())), rows.entries.values[marked.argmax()])
            if marked.any()
            else None
        )
    found: list[tuple[int, int]] = []

    def look(part: slice) -> None:
        if all(part.start < row for row, _ in found) and (marked := is_wanted(rows[part])).any():
            row, column = divmod(int(marked.argmax()), rows.shape[1])
            found.append((part.start + row, column))

    # A mask of all the rows would be as slow as a copy.
    current_job().run_slices(look, len(rows), 1 + _BLOCK_CELLS // max(1, rows.shape[1]))
    return (*min(found), rows[min(found)]) if found else None


def all_finite(rows: Rows) -> bool:
    if isinstance(rows, np.ndarray) and rows.size <= _FEW_CELLS:
        return all(map(math.isfinite, rows.ravel().tolist()))
    if isinstance(rows, np.ndarray) and rows.size <= _BLOCK_CELLS:
        return bool(np.count_nonzero(np.isfinite(rows)) == rows.size)
    return first_cell(rows, lambda cells: ~np.isfinite(cells)) is None


def refuse_cells(rows: Rows, layout: Layout, is_refused: Callable[[Array], Array], problem: str) -> None:
    """Point the user to the first refused cell. ``{}`` in the problem stands for its value."""
    if found := first_cell(rows, is_refused):
        row, column, value = found
        name = layout.used[column].name if isinstance(layout, Schema) else column
        raise ValueError(f"Row {row}, column {name!r} {problem.replace('{}', f'{value}')}")


def refuse_empty(rows: Rows) -> None:
    if 0 in rows.shape:
        raise ValueError(f"The table has no {'columns' if len(rows) else 'rows'} to compare.")


def refuse_other_width(columns: int, fitted: int) -> None:
    if columns != fitted:
        raise ValueError(
            f"The rows have {columns} columns, but the training rows have {fitted}. "
            "Without names on both sides, give the same columns in the same order."
        )


def refuse_categories(layout: Layout, user: str, remedy: str) -> None:
    others = [column for column in layout.used if not column.is_number] if isinstance(layout, Schema) else []
    if others:
        more = ", ".join(repr(column.name) for column in others[1:10])
        raise ValueError(
            f"Column {others[0].name!r} is {others[0].kind}, and {user} takes only numbers. {remedy}"
            + (f" The same goes for {more}{' and more' * (len(others) > 10)}." if more else "")
        )


def refuse_infinity(rows: Rows, layout: Layout, gap: str = "NaN") -> None:
    problem = f"is infinite, which no measure can take. Replace it with a number, or with {gap}."
    refuse_cells(rows, layout, np.isinf, problem)


def refuse_gaps_and_infinity(rows: Rows, layout: Layout, measure: str) -> None:
    if not all_finite(rows):
        refuse_infinity(
            rows, layout, gap="0" if isinstance(rows, SparseRows) else 'NaN and use metric="gower"'
        )
        remedy = ', or use metric="gower", which passes over gaps' * (not isinstance(rows, SparseRows))
        problem = f"is missing (NaN), which {measure} distance cannot take. Fill the gap{remedy}."
        refuse_cells(rows, layout, np.isnan, problem)


def refuse_negatives(rows: Array, layout: Layout, measure: str) -> None:
    problem = (
        f"holds {{}}, but {measure} distance is for amounts of 0 or more. "
        'For any numbers, use metric="canberra" or metric="manhattan".'
    )
    refuse_cells(with_origins(rows, layout), layout, lambda cells: cells < 0, problem)
