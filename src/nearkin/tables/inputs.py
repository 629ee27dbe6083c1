"""The door: whatever a caller passes as rows, made a table or a matrix."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from nearkin.tables.cells import from_array, from_cells
from nearkin.tables.columns import EXACT_INTEGERS, Array, Column, fits_float
from nearkin.tables.frames import from_frame, from_pandas, is_from, pandas_column, series_column
from nearkin.tables.table import Table

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def as_table(data: Any, *, copy: bool = True) -> Table:
    """A `Table` that holds its own copy of the data, or with `copy=False` may share the data's memory.

    Takes a pandas, Polars or Arrow table, a 2-D or structured NumPy array, a list of rows, a list
    of dicts or a dict of columns. A list, 1-D array or series of strings is one column of text.
    None, NaN, NA, NaT, masked cells and blank text are all gaps.
    Input without names gets the names 0, 1, 2... and is matched to other tables by position.

    >>> as_table([[1.5, "red"], [None, "blue"], [2.0, "green"]]).kinds
    {0: 'numeric', 1: 'nominal'}
    >>> as_table([{"age": 31}, {"age": 47, "smoker": True}]).shape
    (2, 2)
    """
    if isinstance(data, Table):
        return data
    data = from_tensor(data)
    if is_from("pandas", data, "DataFrame"):
        return from_pandas(data, copy)
    if (texts := _from_texts(data)) is not None:
        return texts
    if isinstance(data, np.ndarray):
        return _from_array(data, copy)
    if is_sparse(data):
        raise TypeError("Sparse rows cannot be read as a table. Make them dense with .toarray().")
    if isinstance(data, Mapping):
        return _from_columns(data)
    if isinstance(data, str | bytes | os.PathLike):
        raise TypeError("Expected rows, but got text or a path. To use a file, pass read_table(path).")
    if isinstance(data, Sequence):
        return _from_rows(data)
    if (table := from_frame(data, copy)) is not None:
        return table
    if hasattr(data, "__array__"):
        return as_table(np.asarray(data))
    raise TypeError(f"Expected a table, a 2-D array or a list of rows, but got {type(data).__name__}.")


def as_row(x: Any) -> Any:
    """One row, as one-row input for `as_matrix` or `as_table`.

    Takes a sequence, a 1-D array, a dict, a pandas Series (whose index names the columns), or a
    table or sparse matrix of one row.

    >>> as_matrix(as_row([1, 2.5]))
    array([[1. , 2.5]])
    >>> as_table(as_row({"age": 31, "city": "Oslo"})).names
    ('age', 'city')
    """
    x = from_tensor(x)
    if isinstance(x, np.ndarray) and x.ndim == 1 and not x.dtype.names:
        return x[np.newaxis]
    if is_sparse(x):
        if x.ndim == 2 and x.shape[0] != 1:
            raise _not_one_row(x.shape[0])
        return x.reshape(1, -1)
    if is_from("pandas", x, "Series"):
        if x.index.is_unique and x.index.tolist() != list(range(len(x))):
            return [dict(x.items())]
        return [x.tolist()] if x.index.is_unique else x.to_frame().T
    if isinstance(x, Mapping | Sequence) and not isinstance(x, str | bytes):
        cells = x.values() if isinstance(x, Mapping) else x
        if not (cells and all(map(_is_row, cells))):
            return [x]
    elif isinstance(x, np.void):
        return np.array([x])
    elif np.isscalar(x) or x is None:
        raise TypeError(f"Expected a row, but got the single value {x!r}. Put it in a list.")
    elif len(getattr(x, "shape", ())) == 1 and not isinstance(x, np.ndarray):
        return [x.to_list()] if hasattr(x, "to_list") else np.asarray(x)[np.newaxis]
    rows = as_matrix(x)
    one = as_table(x) if rows is None else rows
    if len(one) != 1:
        raise _not_one_row(len(one))
    return one


def as_matrix(data: Any) -> Array | None:
    """Unnamed rows of numbers as a 2-D float array, or None for any other input.

    A float32 or float64 array is returned as it is, without a copy. Other types become float32
    where that is exact for the whole type, and float64 otherwise. Masked cells become NaN. Integers
    of 2**53 or more give None, since only a `Schema` can keep them apart.

    >>> as_matrix(np.array([[10, 200]], np.uint8))
    array([[ 10., 200.]], dtype=float32)
    >>> as_matrix([[1, "a"]]) is None
    True
    """
    if type(data) is np.ndarray and data.ndim == 2 and data.dtype in _FLOATS:
        return data
    if isinstance(data := from_tensor(data), list | tuple):
        data = _stack(data)
    if not isinstance(data, np.ndarray) or data.ndim != 2 or data.dtype.kind not in "biuf":
        return None
    is_masked = type(data) is not np.ndarray and np.ma.isMaskedArray(data)
    if not fits_float(np.ma.compressed(data) if is_masked else data):
        return None
    dtype = np.float32 if np.can_cast(data.dtype, np.float32) else np.float64
    return np.asarray(np.ma.filled(data.astype(dtype), np.nan) if is_masked else data, dtype)


def from_tensor(data: Any) -> Any:
    """A PyTorch or CuPy array on any device, or a list of them, in NumPy. Anything else stays as it is."""
    if is_from("torch", data, "Tensor"):
        is_narrow = data.is_floating_point() and data.element_size() < 4  # NumPy has no bfloat16
        return (data.float() if is_narrow else data).numpy(force=True)
    if (
        isinstance(data, list)
        and data
        and hasattr(data[0], "__dlpack__")
        and not isinstance(data[0], np.ndarray)
    ):
        return list(map(from_tensor, data))
    return data.get() if is_from("cupy", data, "ndarray") else data


def _stack(rows: Sequence[Any]) -> Array | None:
    """Plain rows as an array, unless NumPy would lose names, masks or digits on the way."""
    if not rows or not set(map(type, rows)) <= {list, tuple, np.ndarray, range}:
        return None
    try:
        if np.array(rows[0]).dtype.kind not in "biuf":
            return None
        array = np.array(rows)
    except ValueError:  # ragged
        return None
    may_be_rounded = array.ndim == 2 and array.dtype.kind == "f" and (np.abs(array) >= EXACT_INTEGERS).any()
    if may_be_rounded:
        integers = (cell for cell in chain.from_iterable(rows) if isinstance(cell, int | np.integer))
        if any(abs(int(cell)) >= EXACT_INTEGERS for cell in integers):
            return None
    return array


def _from_texts(data: Any) -> Table | None:
    """One column of text, if the data is a flat run of strings and gaps."""
    if isinstance(data, list | tuple):
        is_flat = bool(data) and not _is_row(data[0])
    else:
        may_hold_text = getattr(getattr(data, "dtype", None), "kind", "O") in "OUT"
        is_flat = len(getattr(data, "shape", ())) == 1 and may_hold_text
    if not is_flat or (column := _column("text", data)).is_nested:
        return None
    if not all(isinstance(value, str) for value in column.compact().values):
        return None
    return Table(["text"], [column], len(column), named=False).with_kinds({"text": "text"})


def _from_array(array: Array, copy: bool) -> Table:
    if array.dtype.names and array.ndim == 1:
        return _from_columns({name: array[name] for name in array.dtype.names})
    if array.ndim != 2:
        raise _not_two_dimensional(array.ndim)
    if isinstance(array, np.matrix):
        array = np.asarray(array)
    if type(array) is np.ndarray and array.dtype.kind in "biuf":
        return Table.of_numbers(range(array.shape[1]), array, named=False, copy=copy)
    return Table(range(array.shape[1]), map(from_array, array.T), len(array), named=False)


def _from_columns(data: Mapping[Any, Any]) -> Table:
    columns = {name: _column(name, cells) for name, cells in data.items()}
    lengths = {len(column): name for name, column in columns.items()}
    if len(lengths) > 1:
        (one, first), (other, second), *_ = lengths.items()
        raise ValueError(
            f"Column {first!r} has {one:,} cells but {second!r} has {other:,}. Make them equally long."
        )
    return Table(columns, columns.values(), next(iter(lengths), 0))


def _column(name: Any, cells: Any) -> Column:
    if isinstance(cells, Sequence) and not isinstance(cells, str | bytes):
        return from_cells(cells)
    if is_from("pandas", cells, "Series", "Index", "Categorical"):
        return pandas_column(sys.modules["pandas"].Series(cells))
    if not _is_row(cells) or isinstance(cells, Mapping):
        raise ValueError(
            f"Column {name!r} is not a list of cells. To give one row, put the dict in a list: [row]."
        )
    if not isinstance(cells, np.ndarray) and (column := series_column(cells)) is not None:
        return column
    array = np.asanyarray(cells)
    if array.ndim != 1:
        raise ValueError(f"Column {name!r} has {array.ndim} dimensions. Give each column as a 1-D array.")
    return from_array(array)


def _from_rows(rows: Sequence[Any]) -> Table:
    if not rows:
        return Table((), (), 0, named=False)
    if is_from("pandas", rows[0], "Series"):
        rows = [as_row(row)[0] for row in rows]
    elif hasattr(rows[0], "_asdict") and len(set(map(type, rows))) == 1:
        rows = [row._asdict() for row in rows]
    one_of_each_type = dict(zip(map(type, rows), rows, strict=True)).values()
    if all(isinstance(row, Mapping) for row in one_of_each_type):
        names = dict.fromkeys(chain.from_iterable(rows))
        return Table(names, (from_cells([row.get(name) for row in rows]) for name in names), len(rows))
    if not all(map(_is_row, one_of_each_type)):
        raise _not_two_dimensional(1)
    if any(isinstance(row, Mapping) for row in one_of_each_type):
        raise TypeError("Some rows are dicts and some are not. Give them all in one form.")
    width = len(rows[0])
    if len(set(map(len, rows))) > 1:
        at = next(at for at, row in enumerate(rows) if len(row) != width)
        raise ValueError(
            f"Row {at} has {len(rows[at])} cells but row 0 has {width}. Fill the gaps with None."
        )
    if any(isinstance(row, np.ndarray) and np.ma.isMaskedArray(row) for row in one_of_each_type):
        rows = [np.ma.asarray(row).tolist() for row in rows]
    return Table(range(width), map(from_cells, zip(*rows, strict=True)), len(rows), named=False)


def _not_one_row(rows: int) -> ValueError:
    return ValueError(f"Expected one row, but got {rows:,}. Pick one, or use pairwise for many.")


def _not_two_dimensional(dimensions: int) -> ValueError:
    remedy = (
        "Reshape your data: [row] or array.reshape(1, -1) for one row, array.reshape(-1, 1) for one column."
        if dimensions < 2
        else "Reshape your data with array.reshape(len(array), -1)."
    )
    return ValueError(f"Expected 2-D rows and columns, but got {dimensions}-D input. {remedy}")


def _is_row(cells: Any) -> bool:
    return hasattr(cells, "__len__") and not isinstance(cells, str | bytes) and getattr(cells, "ndim", 1) > 0


def is_sparse(data: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(data))
