"""Rows out again: the caller's own kind of table, with some of its cells filled in."""

from __future__ import annotations

import datetime as dt
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from nearkin.tables.cells import from_cells, plain_value
from nearkin.tables.columns import GAP, Array, Column, object_array
from nearkin.tables.frames import is_from
from nearkin.tables.names import Name, quoted
from nearkin.tables.table import Table


class Patch(NamedTuple):
    """New values for some rows of the column at a position."""

    at: int
    rows: Array
    values: Array
    tolerance: float = 0.0
    """The relative error that the values may have."""

    def rounded(self) -> Patch:
        """The patch with whole numbers for floats. A half goes to the even one."""
        if self.values.dtype.kind != "f":
            return self
        lows = np.floor(self.values)
        return self._replace(values=snap_to_middle(self.values, lows, lows + 1, self.tolerance).round())


def snap_to_middle(values: Array, lows: Array, highs: Array, tolerance: float) -> Array:
    """Put values that are halfway but for their error exactly there, so that the error picks no side."""
    middles = lows / 2 + highs / 2
    # Far from 0, a relative error would span the whole step.
    slack = np.minimum(tolerance * np.maximum(abs(lows), abs(highs)), (middles - lows) / 100)
    return np.where(abs(values - middles) <= slack, middles, values)


def given_cells(data: Any, table: Table, at: int, rows: Array) -> Array:
    """Some cells of a column as they came in. `table` is `data` as it was read.

    Text that spells a number is still text, and a time zone, a Decimal or bytes are still that.
    """
    cells = table.column(at).take(rows).cells()
    originals = object_array(_original_cells(data, table, at, rows))
    if not len(originals):
        return cells
    originals[table.column(at).take(rows).gaps()] = None
    return cells if cells.dtype != object and all(map(_survives_reading, originals)) else originals


def _original_cells(data: Any, table: Table, at: int, rows: Array) -> list[Any]:
    """The caller's own objects, or none where a column's type shows that reading it loses nothing."""
    name = table.names[at]
    if isinstance(data, Table):
        return []
    if isinstance(data, Sequence):
        chosen = map(data.__getitem__, rows.tolist())
        return [row.get(name) if hasattr(row, "get") else row[at] for row in chosen]
    if hasattr(data, "iloc"):
        source = data.iloc[:, at]
    elif table.named:
        source = data[name]
    else:
        source = np.asarray(data)[:, at]
    dtype = getattr(source, "dtype", None)
    if (isinstance(dtype, np.dtype) and dtype.kind in "biufMmU") or _is_polars_floats(source):
        return []
    if hasattr(source, "to_pylist"):
        return list(source.take(rows).to_pylist())
    if hasattr(source, "gather"):
        return list(source.gather(rows))
    return list(source.take(rows)) if hasattr(source, "take") else [source[row] for row in rows.tolist()]


def _is_polars_floats(series: Any) -> bool:
    return is_from("polars", series, "Series") and series.dtype.is_float()


def _survives_reading(cell: Any) -> bool:
    if type(cell) is dt.datetime:
        return cell.tzinfo is None
    plain = float | int | str | np.number | np.bool_ | np.datetime64
    return cell is None or type(cell) is dt.timedelta or isinstance(cell, plain)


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
        _patch_pandas_frame(frame, table, patches)
        return frame.assign(**extra)
    if hasattr(data, "schema") and patches:
        return _patch_frame(data, table, patches, extra)
    arrays = {}
    for patch in patches:
        cells = given_cells(data, table, patch.at, np.arange(len(table)))
        with _naming(table, patch):
            arrays[table.names[patch.at]] = _patch_cells(cells, patch)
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


@contextmanager
def _naming(table: Table, patch: Patch) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # Each library has errors of its own, with no other base in common.
        raise ValueError(
            f"The type of column {table.names[patch.at]!r} cannot hold the values for its gaps, such as "
            f"{quoted(_as_objects(patch.values[:1])[0])}. Give it the type that it had in the training rows."
        ) from error


def _as_plain(patch: Patch) -> Patch:
    """The patch with its objects as a table holds them."""
    is_plain = patch.values.dtype != object
    return patch if is_plain else patch._replace(values=from_cells(patch.values.tolist()).cells())


def _in_type_of(cells: Sequence[Any] | Array, patch: Patch) -> Array:
    """The patch's values as objects of the type that these cells have."""
    known = [cell for cell in {type(cell): cell for cell in cells}.values() if plain_value(cell) is not None]
    if known and all(isinstance(cell, int | np.integer) for cell in known):
        patch = _as_plain(patch).rounded()
    values = _as_objects(patch.values)
    return object_array([_like(known[0], value) for value in values]) if len(known) == 1 else values


def _like(example: Any, value: Any) -> Any:
    """A value in the type and time zone of an example, where it has a meaning in them."""
    if type(value) is type(example) and not isinstance(value, dt.datetime):
        return value
    plain = plain_value(value)
    if isinstance(plain, dt.datetime) and isinstance(example, dt.datetime):
        return plain.replace(tzinfo=dt.UTC).astimezone(example.tzinfo) if example.tzinfo else plain
    if isinstance(plain, dt.datetime) and isinstance(example, dt.date):
        return plain.date()
    if isinstance(plain, dt.timedelta) and isinstance(example, dt.time):
        return (dt.datetime.min + plain).time().replace(tzinfo=example.tzinfo)
    if isinstance(plain, str) and isinstance(example, bytes):
        return plain.encode()
    if isinstance(plain, int | float) and isinstance(example, Decimal):
        return Decimal(str(plain))
    if isinstance(plain, int | float) and isinstance(example, int | float | np.integer | np.floating):
        return type(example)(plain)
    return plain


def _as_objects(cells: Array) -> Array:
    """NumPy would give nanoseconds as integers."""
    return (cells.astype(f"{cells.dtype.kind}8[us]") if cells.dtype.kind in "Mm" else cells).astype(object)


def _patch_cells(cells: Array, patch: Patch) -> Array:
    if not len(patch.rows):
        return cells.copy()
    if len(patch.rows) == len(cells):
        return patch.values
    patch = patch._replace(values=_in_type_of(cells, patch)) if cells.dtype == object else _as_plain(patch)
    kinds = {cells.dtype.kind, patch.values.dtype.kind}
    if len(kinds) > 1 and not kinds <= set("biuf"):
        cells, patch = _as_objects(cells), patch._replace(values=_as_objects(patch.values))
    cells = cells.astype(np.result_type(cells, patch.values))
    cells[patch.rows] = patch.values
    return cells


def _patch_pandas_frame(frame: Any, table: Table, patches: list[Patch]) -> None:
    """In place, with a patch for each column. Floats alone go in at once, in a tenth of the time."""
    if {*frame.dtypes, *(patch.values.dtype for patch in patches)} == {np.dtype(np.float64)}:
        numbers = frame.to_numpy(copy=True)
        for cells, patch in zip(numbers.T, patches, strict=True):
            cells[patch.rows] = patch.values
        frame.iloc[:] = numbers
        return
    for at, patch in enumerate(patches):
        if len(patch.rows):
            with _naming(table, patch):
                cells = _patch_pandas(frame.iloc[:, at], patch)
            frame.isetitem(at, sys.modules["pandas"].Series(cells, frame.index, cells.dtype))


def _patch_pandas(series: Any, patch: Patch) -> Any:
    pandas, dtype = sys.modules["pandas"], series.dtype
    if isinstance(dtype, pandas.ArrowDtype):
        return pandas.arrays.ArrowExtensionArray(_patch_series(series.array.__arrow_array__(), patch))
    if isinstance(dtype, pandas.SparseDtype):
        dense = _patch_pandas(series.sparse.to_dense(), patch)
        return pandas.arrays.SparseArray(np.asarray(dense), fill_value=dtype.fill_value)
    values = pandas.Series(patch.values, dtype=patch.values.dtype)
    # A column with nothing but gaps has whatever type pandas guessed for it.
    if len(values) == len(series) and dtype in (np.float64, object) and values.dtype.kind not in "iu":
        return values.array
    if dtype.name == "object":
        others = np.delete(series.to_numpy(), patch.rows)
        values = pandas.Series(_in_type_of(others, patch), dtype=object)
    elif dtype.name == "category":
        values = pandas.Series(_in_type_of(dtype.categories.tolist(), patch).tolist())
        series = series.cat.add_categories(pandas.Index(values.unique()).difference(dtype.categories))
    elif dtype.kind == "M":
        values = pandas.to_datetime(values, utc=True).dt.tz_convert(getattr(dtype, "tz", None))
    else:
        patch = _as_plain(patch).rounded() if dtype.kind in "biu" else _as_plain(patch)
        values = pandas.Series(patch.values, dtype=patch.values.dtype)
        if dtype.kind in "iu" and values.dtype.kind in "iuf":
            values = pandas.Series([int(value) for value in values], dtype=dtype)  # A cast would wrap round.
    cells = series.array.copy()
    cells[patch.rows] = values.astype(series.dtype).array
    return cells


def _patch_frame(data: Any, table: Table, patches: list[Patch], extra: Mapping[Name, Array]) -> Any:
    import narwhals as nw

    is_batch = hasattr(data, "to_struct_array") and not nw.dependencies.is_pyarrow_table(data)
    frame = nw.from_arrow(data, backend="pyarrow") if is_batch else nw.from_native(data, eager_only=True)
    columns = {}
    for patch in patches:
        with _naming(table, patch):
            name = table.names[patch.at]
            columns[name] = _patch_series(frame.get_column(name).to_native(), patch)
    return nw.from_dict({**columns, **extra}, backend=frame.implementation).to_native()


def _patch_series(native: Any, patch: Patch) -> Any:
    """For a series of Polars or Arrow."""
    import narwhals as nw

    if not len(patch.rows):
        return native
    if _is_polars_floats(native) and patch.values.dtype.kind == "f":
        return native.clone().scatter(patch.rows, type(native)(patch.values).cast(native.dtype))
    series = nw.from_native(native, series_only=True)
    arrow: Any = sys.modules.get("pyarrow")
    if is_arrow := series.implementation.is_pyarrow():
        cell_type = native.type.value_type if arrow.types.is_dictionary(native.type) else native.type
    is_whole = arrow.types.is_integer(cell_type) if is_arrow else series.dtype.is_integer()
    examples = series.drop_nulls().head(1).to_list() if len(patch.rows) < len(series) else []
    cells = _in_type_of(examples, _as_plain(patch).rounded() if is_whole else patch)
    values = nw.new_series(series.name, cells.tolist(), backend=series.implementation)
    # A column with nothing but gaps has no type, or one that was guessed.
    is_number = is_whole or series.dtype.is_numeric()
    is_unfit = series.dtype == nw.Unknown or is_number != values.dtype.is_numeric()
    if is_unfit and len(values) == len(series):
        return values.to_native()
    # Appending and gathering keeps the order of categories, which scattering does not.
    order = np.arange(len(series))
    order[patch.rows] = len(series) + np.arange(len(values))
    if is_arrow:
        added = values.to_native().cast(cell_type, safe=is_whole)
        if cell_type != native.type:
            added = added.dictionary_encode().cast(native.type)
        return arrow.chunked_array([*native.chunks, *added.chunks]).take(order)
    return native.clone().append(values.to_native().cast(native.dtype)).gather(order)
