"""Rows out again: the caller's own kind of table, with some of its cells filled in."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearkin.tables.columns import GAP, Array, Column
from nearkin.tables.names import Name
from nearkin.tables.table import Table


class Patch(NamedTuple):
    """New values for some rows of the column at a position."""

    at: int
    rows: Array
    values: Array


def given_cells(table: Table, at: int, rows: Array) -> Array:
    """Some cells of a column as they came in: text that spells a number is still text."""
    return table.column(at).take(rows).cells()


def empty_cells(table: Table, at: int) -> Array:
    """Which cells of a column came in as gaps."""
    column = table.column(at)
    if column.is_nested:
        return np.array([cell is None for cell in column.values], bool)
    return np.asarray(column.values != column.values if column.codes is None else column.codes == GAP)


def without_marker(table: Table, marker: Any) -> Table:
    """The table with a gap in each cell that equals the marker."""

    def blanked(column: Column) -> Column:
        if column.is_nested:
            return column
        coded = column.coded()
        marked = coded.spread(np.array([value == marker for value in coded.objects()], bool), False)
        if coded.codes is None or not marked.any():
            return column
        return replace(coded, codes=np.where(marked, GAP, coded.codes)).compact()

    columns = (blanked(table.column(at)) for at in range(table.shape[1]))
    return Table(table.names, columns, len(table), named=table.named)


def patched(data: Any, table: Table, patches: list[Patch], extra: Mapping[Name, Array]) -> Any:
    """The patches' columns of `data`, in their order and with their values, and then some extra columns.

    `table` is `data` as it was read. A frame gives a frame of its own library and types, in which whole
    numbers are rounded. Other named rows give a dict of columns, and the rest a 2-D array.

    >>> from nearkin.tables import as_table
    >>> data = {"size": ["S", None]}
    >>> patched(data, as_table(data), [Patch(0, np.array([1]), np.array(["L"], object))], {})
    {'size': array(['S', 'L'], dtype=object)}
    """
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, pandas.DataFrame):
        frame = data.iloc[:, [patch.at for patch in patches]].copy()
        for at, patch in enumerate(patches):
            if len(patch.rows):
                cells = _patch_pandas(frame.iloc[:, at], patch)
                frame.isetitem(at, pandas.Series(cells, frame.index, cells.dtype))
        return frame.assign(**extra)
    if hasattr(data, "schema") and patches:
        return _patch_frame(data, patches, extra)
    arrays = {table.names[patch.at]: _patch_cells(table.column(patch.at).cells(), patch) for patch in patches}
    arrays |= extra
    if table.named:
        return arrays
    holds_numbers = all(cells.dtype.kind in "biuf" for cells in arrays.values())
    dtype = (
        (np.float32 if getattr(data, "dtype", None) == np.float32 else np.float64)
        if holds_numbers
        else object
    )
    matrix = np.empty((len(table), len(arrays)), dtype)
    for line, cells in zip(matrix.T, arrays.values(), strict=True):
        line[:] = cells if holds_numbers else _as_objects(cells)
    return matrix


def _as_objects(cells: Array) -> Array:
    """NumPy would give nanoseconds as integers."""
    return (cells.astype(f"{cells.dtype.kind}8[us]") if cells.dtype.kind in "Mm" else cells).astype(object)


def _patch_cells(cells: Array, patch: Patch) -> Array:
    if not len(patch.rows):
        return cells.copy()
    if len(patch.rows) == len(cells):
        return patch.values
    kinds = {cells.dtype.kind, patch.values.dtype.kind}
    if len(kinds) > 1 and not kinds <= set("biuf"):
        cells, patch = _as_objects(cells), patch._replace(values=_as_objects(patch.values))
    cells = cells.astype(np.result_type(cells, patch.values))
    cells[patch.rows] = patch.values
    return cells


def _patch_pandas(series: Any, patch: Patch) -> Any:
    pandas, dtype = sys.modules["pandas"], series.dtype
    if isinstance(dtype, pandas.ArrowDtype):
        return pandas.arrays.ArrowExtensionArray(_patch_series(series.array.__arrow_array__(), patch))
    values = pandas.Series(patch.values, dtype=patch.values.dtype)
    # A column with nothing but gaps has whatever type pandas guessed for it.
    if len(values) == len(series) and dtype in (np.float64, object) and values.dtype.kind not in "iu":
        return values.array
    if dtype.name == "category":
        series = series.cat.add_categories(pandas.Index(values.unique()).difference(dtype.categories))
    elif dtype.kind in "iu" and values.dtype.kind == "f":
        values = values.round()
    elif getattr(dtype, "tz", None):
        values = values.dt.tz_localize("UTC")
    elif values.dtype.kind == "M" and pandas.api.types.infer_dtype(series) == "date":
        values = values.dt.date
    cells = series.array.copy()
    cells[patch.rows] = values.astype(series.dtype).array
    return cells


def _patch_frame(data: Any, patches: list[Patch], extra: Mapping[Name, Array]) -> Any:
    import narwhals as nw

    is_batch = hasattr(data, "to_struct_array") and not nw.dependencies.is_pyarrow_table(data)
    frame = nw.from_arrow(data, backend="pyarrow") if is_batch else nw.from_native(data, eager_only=True)
    columns = {
        frame.columns[patch.at]: _patch_series(frame[:, patch.at].to_native(), patch) for patch in patches
    }
    return nw.from_dict({**columns, **extra}, backend=frame.implementation).to_native()


def _patch_series(native: Any, patch: Patch) -> Any:
    """For a series of Polars or Arrow."""
    import narwhals as nw

    if not len(patch.rows):
        return native
    series = nw.from_native(native, series_only=True)
    cells = (
        patch.values.round() if series.dtype.is_integer() and patch.values.dtype.kind == "f" else patch.values
    )
    values = nw.new_series(series.name, _as_objects(cells).tolist(), backend=series.implementation)
    # A column with nothing but gaps has no type, or one that was guessed.
    is_unfit = series.dtype == nw.Unknown or series.dtype.is_numeric() != values.dtype.is_numeric()
    if is_unfit and len(values) == len(series):
        return values.to_native()
    # Appending and gathering keeps the order of categories, which scattering does not.
    order = np.arange(len(series))
    order[patch.rows] = len(series) + np.arange(len(values))
    if series.implementation.is_pyarrow():
        chunks = [*native.chunks, *values.to_native().cast(native.type, safe=False).chunks]
        return sys.modules["pyarrow"].chunked_array(chunks).take(order)
    return native.clone().append(values.to_native().cast(native.dtype)).gather(order)
