"""A result as a Parquet file, whose columns have types."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from nearkin.cli.columns import Column, Run
from nearkin.saving import replacing

_ROW_GROUP_BYTES = 2**26


def write_parquet(first: Sequence[Column], runs: Iterable[Run], path: Path) -> None:
    """The `first` columns give the names and types of all."""
    schema = pa.schema((column.name, _type_of(column)) for column in first)
    with replacing(path) as draft, ParquetWriter(draft, schema) as writer:
        waiting = schema.empty_table()
        for columns, span in runs:
            texts = [pa.array([cell or None for cell in each.cells(span)], pa.string()) for each in columns]
            waiting = pa.concat_tables([waiting, pa.table(texts, schema.names).cast(schema)])
            if waiting.nbytes >= _ROW_GROUP_BYTES:
                writer.write_table(waiting)
                waiting = schema.empty_table()
        if len(waiting):
            writer.write_table(waiting)


def _type_of(column: Column) -> pa.DataType:
    if column.dtype == "M":
        return pa.timestamp("us")
    if column.dtype in ("i", "u"):
        return pa.int64() if column.dtype == "i" else pa.uint64()
    return pa.float64() if column.holds_numbers else pa.string()
