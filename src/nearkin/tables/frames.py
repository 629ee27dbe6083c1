"""Columns from pandas, and through narwhals from Polars and its kin."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin.tables.cells import factorize, from_array, from_categories, from_cells, from_distinct, with_gaps
from nearkin.tables.columns import GAP, Array, Column
from nearkin.tables.table import Table, by_column

if TYPE_CHECKING:
    import narwhals as nw

_BLOCK_COLUMNS = 16
_ROWS_FOR_POLARS = 5000
"""Python codes fewer strings than this in less time than Polars takes to plan its queries."""
_ROWS_FOR_ARROW, _ROWS_FOR_ADDRESSES, _GLANCE = 500, 5000, 512


def is_from(library: str, data: Any, *classes: str) -> bool:
    """Whether `data` is of one of a library's classes. Asking never imports the library."""
    module = sys.modules.get(library)
    return module is not None and any(isinstance(data, getattr(module, name)) for name in classes)


def from_pandas(frame: Any, copy: bool) -> Table:
    """A pandas frame's columns, without its index.

    pandas is read directly because its own `factorize` codes text ten times as fast as narwhals can.
    """
    names = frame.columns.tolist()
    named = names != list(range(len(names)))
    dtypes = frame.dtypes.tolist()
    if len(set(map(type, dtypes))) == 1 and _is_plain(dtypes[0]):
        return Table.of_numbers(names, frame.to_numpy(), named=named, copy=copy)
    kinds = [dtype if _is_plain(dtype) else None for dtype in dtypes]
    if not (columns := _in_blocks(kinds, lambda places: frame.iloc[:, places].to_numpy())):
        every = by_column(pandas_column, (series for _, series in frame.items()), len(frame))
        return Table(names, every, len(frame), named=named)
    columns |= {at: pandas_column(frame.iloc[:, at]) for at in range(len(names)) if at not in columns}
    return Table(names, map(columns.__getitem__, range(len(names))), len(frame), named=named)


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _in_blocks(kinds: Sequence[Any], take: Callable[[list[int]], Array]) -> dict[int, Column]:
    """The columns of each type of number that many share, by position. Other types are given as None.

    A library takes as long to hand over one column as to copy some thousands of cells.
    """
    columns: dict[int, Column] = {}
    for kind, count in Counter(kinds).items():
        if kind is not None and count >= _BLOCK_COLUMNS:
            places = [at for at, own in enumerate(kinds) if own is not None and own == kind]
            columns |= zip(places, map(Column, np.array(take(places).T, order="C")), strict=True)
    return columns


def pandas_column(series: Any) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_array(series.values)
    array = series.array
    if dtype.name == "category":
        return from_categories(dtype.categories.tolist(), array.codes, ordered=bool(dtype.ordered))
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        return with_gaps(array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0)), array.isna())
    if dtype.kind == "M" and getattr(dtype, "tz", None):
        return from_array(array.tz_convert(None).to_numpy())
    if dtype.name.startswith("period"):
        return from_array(array.to_timestamp().to_numpy())
    if len(array) == 1:
        return from_cells([array[0]])
    try:
        codes, distinct = factorize_objects(array) if dtype.name == "object" else array.factorize()
    except (TypeError, NotImplementedError):  # lists or dicts in the cells
        return from_cells(array.tolist())
    return from_distinct(distinct.to_numpy(object).tolist(), codes)


def factorize_objects(array: Any) -> tuple[Array, Any]:
    """As pandas' `factorize`. Rows often share a few objects, whose addresses are far quicker to hash."""
    objects = np.asarray(array)
    if len(objects) < _ROWS_FOR_ADDRESSES or len(set(map(id, objects[:_GLANCE]))) > _GLANCE // 2:
        codes, distinct = array.factorize()
        return codes, distinct
    shared, addresses = sys.modules["pandas"].factorize(np.frombuffer(objects.tobytes(), np.intp))
    holders = np.empty(len(addresses), np.intp)
    holders[shared] = np.arange(len(shared))
    codes, distinct = array.take(holders).factorize()
    return codes.astype(np.int32).take(shared), distinct


def from_frame(data: Any, copy: bool) -> Table | None:
    """The table of an Arrow table or any eager frame that narwhals knows, or None if `data` is no frame."""
    if is_from("pyarrow", data, "Table", "RecordBatch"):
        from nearkin.tables.arrow import from_arrow

        return from_arrow(data)
    dtypes = data.dtypes if is_from("polars", data, "DataFrame") else []
    if len(set(map(type, dtypes))) == 1 and dtypes[0].is_float():
        return Table.of_numbers(data.columns, data.to_numpy(), named=True, copy=copy)
    import narwhals as nw

    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("The frame is lazy. Collect it into memory first.")
    if not isinstance(frame, nw.DataFrame):
        return None
    names = frame.columns
    kinds = [type(dtype) if dtype.is_float() else None for dtype in dtypes]
    columns = _in_blocks(kinds, lambda places: frame[:, places].to_numpy())
    others = [at for at in range(len(names)) if at not in columns]
    converted = by_column(_narwhals_column, (frame.get_column(names[at]) for at in others), len(frame))
    columns |= zip(others, converted, strict=True)
    return Table(names, map(columns.__getitem__, range(len(names))), len(frame))


def series_column(data: Any) -> Column | None:
    """The column of any series that narwhals knows, or None if `data` is no series."""
    if is_from("pyarrow", data, "Array", "ChunkedArray"):
        from nearkin.tables.arrow import arrow_column

        return arrow_column(data)
    import narwhals as nw

    series = nw.from_native(data, allow_series=True, pass_through=True)
    return _narwhals_column(series) if isinstance(series, nw.Series) else None


def _narwhals_column(series: nw.Series[Any]) -> Column:
    import narwhals as nw

    dtype = series.dtype
    if dtype.is_float():
        return from_array(series.to_numpy())
    if dtype == nw.Boolean or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
        if not series.null_count():
            return from_array(series.to_numpy())
        filled = series.fill_null(False if dtype == nw.Boolean else 0)
        return with_gaps(filled.to_numpy(), series.is_null().to_numpy())
    if dtype in (nw.Datetime, nw.Date, nw.Duration):
        return from_array(series.to_numpy())  # in UTC, if it has a time zone
    if dtype in (nw.Categorical, nw.Enum):
        return _categories(series)
    if dtype == nw.String:
        return from_distinct(*_factorize(series))
    return from_cells(series.to_list())


def _categories(series: nw.Series[Any]) -> Column:
    import narwhals as nw

    dtype = series.dtype
    if isinstance(dtype, nw.Enum):
        return from_categories(dtype.categories, _enum_codes(series), ordered=True)
    return from_categories(*_factorize(series), ordered=False)


def _factorize(series: nw.Series[Any]) -> tuple[list[Any], Array]:
    """Distinct values and codes, by Arrow's or Polars' own kernel, since narwhals has no call for codes."""
    import narwhals as nw

    is_polars = series.implementation.is_polars()
    # Arrow is twice as fast as Polars, but would not repay its import.
    if is_polars and len(series) >= _ROWS_FOR_ARROW and "pyarrow.compute" in sys.modules:
        from nearkin.tables.arrow import factorized

        texts = series if series.dtype == nw.String else series.cast(nw.String)
        return factorized(sys.modules["pyarrow"].chunked_array(texts.to_native()))
    if is_polars and len(series) >= _ROWS_FOR_POLARS:
        texts = series.cast(nw.String)
        distinct = texts.unique(maintain_order=True).drop_nulls().to_list()
        return distinct, _enum_codes(texts.cast(nw.Enum(distinct)))
    return factorize(series.to_list())


def _enum_codes(series: nw.Series[Any]) -> Array:
    import narwhals as nw

    codes = nw.from_native(series.to_native().to_physical(), series_only=True)
    return np.asarray(codes.cast(nw.Int32).fill_null(GAP).to_numpy())
