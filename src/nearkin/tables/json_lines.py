"""JSON Lines as programs write them, flat and with one type for each key, which Arrow parses quickly."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import json as arrow_json

from nearkin.compiled.threads import each_in_threads
from nearkin.tables.arrow import Cells, arrow_column, own_buffer
from nearkin.tables.cells import whole_if_possible
from nearkin.tables.columns import EXACT_INTEGERS, Column
from nearkin.tables.grids import Want

_TYPES = {str: pa.string(), int: pa.float64(), float: pa.float64(), bool: pa.bool_()}
_CACHED_BYTES = 2**18


def read_alike(
    data: bytes, head: Mapping[str, Sequence[Any]], wants: Sequence[Want]
) -> list[Column | Sequence[Any]] | None:
    """The cells for `typed_grid`, or None unless every record has only the `head`'s keys and types."""
    fields = []
    for key, cells in head.items():
        types = {_TYPES[kind] for kind in set(map(type, cells)) - {NoneType}}
        fields.append((key, types.pop() if len(types) == 1 else pa.null()))
    if len(head) * _most_records(data) > len(data):  # Mostly empty records have a limit.
        return None
    try:
        options = arrow_json.ParseOptions(pa.schema(fields), unexpected_field_behavior="error")
        table = arrow_json.read_json(own_buffer(data), parse_options=options)
        return each_in_threads(lambda at: _exact_cells(table[at], wants[at]), range(len(wants)), len(table))
    except (pa.ArrowException, UnicodeError, OverflowError):
        return None


def _most_records(data: bytes) -> int:
    """NumPy counts several times as fast as `bytes.count`."""
    parts = np.array_split(np.frombuffer(data, np.uint8), 1 + len(data) // _CACHED_BYTES)
    return sum(int(np.count_nonzero(part == ord("{"))) for part in parts)


def _exact_cells(cells: Cells, want: Want) -> Column | Sequence[Any]:
    column = arrow_column(cells)
    if column.values.dtype.kind == "f" and (abs(column.values) >= EXACT_INTEGERS).any():
        raise OverflowError("A number may have lost digits.")
    return cells.to_pylist() if want == "text" and not column.holds_objects else whole_if_possible(column)
