"""Columns from pandas, and through narwhals from Polars and its kin."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin.tables.cells import factorize, from_array, from_categories, from_cells, from_distinct, with_gaps
from nearkin.tables.columns import GAP, Array, Column
from nearkin.tables.table import Table

if TYPE_CHECKING:
    import narwhals as nw


def is_from(library: str, data: Any, *classes: str) -> bool:
    """Whether `data` is of one of a library's classes. Asking never imports the library."""
    module = sys.modules.get(library)
    return module is not None and any(isinstance(data, getattr(module, name)) for name in classes)


def from_pandas(frame: Any) -> Table:
    """A pandas frame's columns, without its index.

    pandas is read directly because its own `factorize` codes text ten times as fast as narwhals can.
    """
    names = frame.columns.tolist()
    named = names != list(range(len(names)))
    dtypes = set(frame.dtypes.tolist())
    if len(dtypes) == 1 and all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        return Table.of_numbers(names, frame.to_numpy(), named=named)
    columns = [pandas_column(series) for _, series in frame.items()]
    return Table(names, columns, len(frame), named=named)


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
        codes, distinct = array.factorize()
    except (TypeError, NotImplementedError):  # lists or dicts in the cells
        return from_cells(array.tolist())
    return from_distinct(distinct.to_numpy(object).tolist(), codes)


def from_frame(data: Any) -> Table | None:
    """The table of an Arrow table or any eager frame that narwhals knows, or None if `data` is no frame."""
    if is_from("pyarrow", data, "Table", "RecordBatch"):
        from nearkin.tables.arrow import from_arrow

        return from_arrow(data)
    import narwhals as nw

    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("The frame is lazy. Collect it into memory first.")
    if not isinstance(frame, nw.DataFrame):
        return None
    if frame.implementation.is_polars() and set(frame.schema.values()) in ({nw.Float32()}, {nw.Float64()}):
        return Table.of_numbers(frame.columns, frame.to_numpy(), named=True)
    return Table(frame.columns, map(_narwhals_column, frame.iter_columns()), len(frame))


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
    if dtype == nw.String and len(series) > 1:
        return from_distinct(*_factorize(series))
    return from_cells(series.to_list())


def _categories(series: nw.Series[Any]) -> Column:
    import narwhals as nw

    dtype = series.dtype
    if isinstance(dtype, nw.Enum):
        return from_categories(dtype.categories, _enum_codes(series), ordered=True)
    return from_categories(*_factorize(series.cast(nw.String)), ordered=False)


def _factorize(series: nw.Series[Any]) -> tuple[list[Any], Array]:
    """Distinct values and codes, by Polars' own kernel, since narwhals has no call for codes."""
    import narwhals as nw

    if series.implementation.is_polars():
        distinct = series.unique(maintain_order=True).drop_nulls().to_list()
        return distinct, _enum_codes(series.cast(nw.Enum(distinct)))
    return factorize(series.to_list())


def _enum_codes(series: nw.Series[Any]) -> Array:
    import narwhals as nw

    codes = nw.from_native(series.to_native().to_physical(), series_only=True)
    return np.asarray(codes.cast(nw.Int32).fill_null(GAP).to_numpy())
