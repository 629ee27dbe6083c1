"""Columns from Arrow's arrays, by way of their buffers.

Arrow's own `to_numpy`, and handing it any Python value, would import pandas, which takes longer than
reading most files.
"""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from nearkin.compiled.threads import each_in_threads
from nearkin.tables.cells import from_categories, from_cells, from_distinct, with_gaps
from nearkin.tables.columns import GAP, Array, Column
from nearkin.tables.table import Table

Cells: TypeAlias = pa.Array | pa.ChunkedArray

TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
BYTES_FOR_THREADS = 2**18
"""Arrow reads fewer in less time than its threads take to wake."""


def from_arrow(cells: pa.Table | pa.RecordBatch) -> Table:
    return Table(cells.column_names, each_in_threads(arrow_column, cells.columns, len(cells)), len(cells))


def arrow_column(cells: Cells) -> Column:
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return from_categories(*factorized(cells), ordered=kind.ordered)
    if kind in TEXT_TYPES:
        return from_distinct(*factorized(cells))
    if (dtype := _numpy_type(kind)) is None:
        return from_cells(cells.to_pylist())
    array = joined(cells)
    if pa.types.is_boolean(kind):
        values = _bits(array, 1)
    elif pa.types.is_date32(kind):
        values = view(array, np.int32).astype(dtype)
    else:
        values = view(array, dtype)  # in UTC, if it has a time zone
    if array.null_count:
        return with_gaps(values, nulls(array))
    # A lone chunk is the caller's memory, which may be a NumPy array's that will change.
    return Column(values if getattr(cells, "num_chunks", 1) > 1 else values.copy())


def factorized(cells: Cells) -> tuple[list[Any], Array]:
    """The distinct values, and each cell's position among them."""
    array = joined(cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode())
    codes = view(array.indices, _numpy_type(array.type.index_type)).astype(np.int32)
    if array.indices.null_count:
        codes[nulls(array.indices)] = GAP
    return array.dictionary.to_pylist(), codes


def joined(cells: Cells) -> pa.Array:
    if isinstance(cells, pa.Array):
        return cells
    if cells.num_chunks == 1:
        return cells.chunk(0)
    return cells.combine_chunks() if cells.num_chunks else pa.nulls(0, cells.type)


def view(array: pa.Array, dtype: Any) -> Array:
    """The values of an array of fixed width. Those of null cells mean nothing."""
    return np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))[array.offset :]


def offsets_of(texts: pa.Array) -> Array:
    """Where each of a whole array's large strings starts among its letters, and where the last ends."""
    return np.frombuffer(texts.buffers()[1], np.int64, len(texts) + 1)


def letters_of(texts: pa.Array) -> Array:
    return np.frombuffer(texts.buffers()[2] or b"", np.uint8, offsets_of(texts)[-1])


def nulls(array: pa.Array) -> Array:
    """Which cells are null, in an array that has some."""
    return ~_bits(array, 0)


def as_mask(chosen: Array) -> pa.Array:
    bits = pa.py_buffer(np.packbits(chosen, bitorder="little"))
    return pa.Array.from_buffers(pa.bool_(), len(chosen), [None, bits])


def _bits(array: pa.Array, buffer: int) -> Array:
    first, skipped = divmod(array.offset, 8)
    packed = np.frombuffer(array.buffers()[buffer] or b"", np.uint8)[first:]
    return np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:].view(bool)


def _numpy_type(kind: pa.DataType) -> str | None:
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        return f"{'M' if pa.types.is_timestamp(kind) else 'm'}8[{kind.unit}]"
    if pa.types.is_date(kind):
        return "M8[D]" if pa.types.is_date32(kind) else "M8[ms]"
    if pa.types.is_floating(kind):
        return f"f{kind.byte_width}"
    if pa.types.is_integer(kind):
        return f"{'i' if pa.types.is_signed_integer(kind) else 'u'}{kind.byte_width}"
    return "bool" if pa.types.is_boolean(kind) else None


def own_buffer(data: bytes | memoryview) -> pa.Buffer:
    """A copy for Arrow's threads to read. One that let go of Python's bytes at the exit would abort it."""
    buffer = pa.allocate_buffer(len(data))
    pa.FixedSizeBufferWriter(buffer).write(data)
    return buffer
