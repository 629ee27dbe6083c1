"""JSON Lines as programs write them, flat and with one type for each key, which Arrow parses quickly."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import NoneType
from typing import Any

import pyarrow as pa
from pyarrow import json as arrow_json

from nearkin.tables.arrow import arrow_column, own_buffer
from nearkin.tables.cells import whole_if_possible
from nearkin.tables.columns import EXACT_INTEGERS, Column
from nearkin.tables.grids import Want

_TYPES = {str: pa.string(), int: pa.float64(), float: pa.float64(), bool: pa.bool_()}


def read_alike(
    data: bytes, head: Mapping[str, Sequence[Any]], wants: Sequence[Want]
) -> list[Column | Sequence[Any]] | None:
    """The cells for `typed_grid`, or None unless every record has only the `head`'s keys and types."""
    fields = []
    for key, cells in head.items():
        types = {_TYPES[kind] for kind in set(map(type, cells)) - {NoneType}}
        fields.append((key, types.pop() if len(types) == 1 else pa.null()))
    try:
        options = arrow_json.ParseOptions(pa.schema(fields), unexpected_field_behavior="error")
        table = arrow_json.read_json(own_buffer(data), parse_options=options)
        columns = list(map(arrow_column, table.columns))
    except (pa.ArrowException, UnicodeError):
        return None
    if any((abs(each.values) >= EXACT_INTEGERS).any() for each in columns if each.values.dtype.kind == "f"):
        return None
    return [
        cells.to_pylist() if want == "text" and not column.holds_objects else whole_if_possible(column)
        for cells, column, want in zip(table.columns, columns, wants, strict=True)
    ]
