"""A result as a Parquet file, whose columns have types."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile

import pyarrow as pa
from pyarrow.parquet import ParquetFile, ParquetWriter

from nearkin.cli.columns import Column, Run
from nearkin.saving import replacing

_ROW_GROUP_BYTES = 2**26
_NUMBERS = {pa.int64(), pa.uint64(), pa.float64()}


def write_parquet(first: Sequence[Column], runs: Iterable[Run], path: Path) -> None:
    """The `first` columns give the names. Later ones may need wider types, as when a fraction comes late."""
    schema = pa.schema((column.name, _type_of(column)) for column in first)
    with replacing(path) as draft, closing(_Writer(draft, schema)) as writer:
        for columns, span in runs:
            texts = [pa.array([cell or None for cell in each.cells(span)], pa.string()) for each in columns]
            typed = [text.cast(_type_of(each)) for text, each in zip(texts, columns, strict=True)]
            writer.add(pa.table(typed, schema.names))
        writer.flush()


class _Writer:
    """A Parquet file has one type for a column, so what is written is copied when that must change."""

    def __init__(self, draft: Path, schema: pa.Schema) -> None:
        self._draft, self._file, self._waiting = draft, ParquetWriter(draft, schema), schema.empty_table()
        self._filled: set[str] = set()

    def add(self, rows: pa.Table) -> None:
        schema = pa.schema(
            (field.name, self._holding(field, rows[field.name])) for field in self._file.schema
        )
        if schema != self._file.schema:
            self._rewrite(schema)
        self._filled |= {name for name in schema.names if rows[name].null_count < len(rows)}
        self._waiting = pa.concat_tables([_as(self._waiting, schema), _as(rows, schema)])
        if self._waiting.nbytes >= _ROW_GROUP_BYTES:
            self.flush()

    def flush(self) -> None:
        if len(self._waiting):
            self._file.write_table(self._waiting)
            self._waiting = self._file.schema.empty_table()

    def close(self) -> None:
        self._file.close()

    def _holding(self, field: pa.Field, cells: pa.ChunkedArray) -> pa.DataType:
        if cells.type == field.type or cells.null_count == len(cells):
            return field.type
        if field.name not in self._filled:
            return cells.type
        return pa.float64() if {field.type, cells.type} <= _NUMBERS else pa.string()

    def _rewrite(self, schema: pa.Schema) -> None:
        self.close()
        with TemporaryFile(dir=self._draft.parent) as aside:
            with self._draft.open("rb") as written:
                copyfileobj(written, aside)
            self._file, old = ParquetWriter(self._draft, schema), ParquetFile(aside)
            for group in range(old.num_row_groups):
                self._file.write_table(_as(old.read_row_group(group), schema))


def _as(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """By way of text, since Arrow refuses to round a huge integer, or to cast even gaps to a date."""
    if rows.schema == schema:
        return rows
    return rows.cast(pa.schema((name, pa.string()) for name in schema.names)).cast(schema)


def _type_of(column: Column) -> pa.DataType:
    if column.dtype == "M":
        return pa.timestamp("us")
    if column.dtype in ("i", "u"):
        return pa.int64() if column.dtype == "i" else pa.uint64()
    return pa.float64() if column.holds_numbers else pa.string()
