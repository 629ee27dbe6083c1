"""A table as parts that workers can load: a Dask collection's blocks, or pieces of files."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import dask
import numpy as np
from dask.sizeof import sizeof

from nearkin.compiled.tiles import Array
from nearkin.distributed.cluster import Graph
from nearkin.tables import Table, as_table
from nearkin.tables.folders import data_files
from nearkin.tables.signatures import is_parquet
from nearkin.tables.sources import local_path
from nearkin.tables.words import marks_gap

#: Of a file's cells before compression. A shard and its build take several times as much.
PART_BYTES = 2**26

_ROW = re.compile(r"\b([Rr]ow) (\d+)")
_CELL = re.compile(r"\bRow \d+(,| of)( the \w+)? column")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class FilePart(ABC):
    """It is read inside the task that needs it, so no worker holds parts that are not yet due."""

    @abstractmethod
    def read(self) -> Table: ...


@dataclass(frozen=True)
class _RowGroups(FilePart):
    file: Path
    groups: range
    constants: dict[str, str | None]
    """Columns that are written in the names of the folders above, as in year=2024."""

    def read(self) -> Table:
        import pyarrow as pa
        from pyarrow.parquet import ParquetFile

        with naming(self.file), ParquetFile(self.file) as source:
            cells = source.read_row_groups(self.groups, use_threads=False)
        for name in self.constants.keys() - cells.column_names:
            cells = cells.append_column(
                name, pa.repeat(pa.scalar(self.constants[name], "string"), len(cells))
            )
        table = as_table(cells)
        del cells
        pa.default_memory_pool().release_unused()
        return table


def parts_of(data: Any) -> list[Any] | None:
    """In the order of the rows, or None if the data is in this process's memory."""
    if isinstance(data, str | os.PathLike):
        return parquet_parts(local_path(data))
    if isinstance(data, FileParts):
        return list(data)
    if not dask.is_dask_collection(data) or not hasattr(data, "ndim"):
        return None
    if data.ndim != 2:
        raise ValueError(f"Expected 2-D rows and columns, but got a {data.ndim}-D Dask collection.")
    return list(data.rechunk({1: -1}).to_delayed()[:, 0] if hasattr(data, "chunks") else data.to_delayed())


class FileParts(tuple[Any, ...]):
    """Parts that have been chosen already."""


def load(part: Any) -> Any:
    """What a part stands for, once Dask has computed it."""
    return part.read() if isinstance(part, FilePart) else part


def load_table(part: Any) -> Table:
    rows = load(part)
    return as_table(np.asfortranarray(rows) if type(rows) is np.ndarray else rows)


def with_a_value(parts: Sequence[Any], name: Any, has_marks: bool = False) -> list[Any]:
    """The same parts, less the rows that have a gap in one column or, if it `has_marks`, such as "n/a"."""
    if isinstance(parts[0], FilePart):
        return [_Filled(part, name, has_marks) for part in parts]
    graph = Graph()
    return graph.delayed([graph.add(_filled, part, name, has_marks) for part in parts])


@dataclass(frozen=True)
class _Filled(FilePart):
    part: FilePart
    name: Any
    has_marks: bool

    def read(self) -> Table:
        return _filled(self.part, self.name, self.has_marks)


def _filled(part: Any, name: Any, has_marks: bool) -> Table:
    table = as_table(load(part))
    if not len(table):
        return table
    column = table.column(table.names.index(table.resolve(name)))
    gaps = column.gaps()
    if has_marks and column.holds_objects:
        gaps = column.spread(np.array([marks_gap(str(value)) for value in column.values], bool), True)
    return bare_rows(table, np.flatnonzero(~gaps)) if gaps.any() else table


def bare_rows(table: Table, rows: Array) -> Table:
    """Some rows with no kinds, which one part could not tell, and with none of the other rows' values."""
    columns = (table.column(at).take(rows) for at in range(len(table.names)))
    kept = (each if each.codes is None or each.ordered else each.compact() for each in columns)
    return Table(table.names, kept, len(rows), named=table.named)


def rows_of(rows: Any, span: slice) -> Any:
    """Of a table, a data frame or an array."""
    return bare_rows(rows, np.arange(*span.indices(len(rows)))) if isinstance(rows, Table) else rows[span]


def in_blocks(rows: Any, size: int) -> list[Any]:
    """Of which there is one even if there are no rows."""
    return [rows_of(rows, slice(at, at + size)) for at in range(0, max(1, len(rows)), size)]


def parquet_parts(path: Path) -> list[FilePart]:
    """Of a file, or of a folder's files in the order of their names, where part 2 comes before part 10."""
    from pyarrow.parquet import read_metadata

    path, parts = path.resolve(), list[FilePart]()
    for file in data_files(path) if path.is_dir() else [path]:
        if not is_parquet(file):
            raise ValueError(
                f"{str(file)!r} is not a Parquet file. Give a folder of only those, or a Dask data frame."
            )
        with naming(file):
            metadata = read_metadata(file)
        folders = (name.partition("=") for name in file.relative_to(path).parts[:-1] if "=" in name)
        constants = {unquote(key): None if text == _NO_VALUE else unquote(text) for key, _, text in folders}
        start = size = 0
        for at, group in enumerate(map(metadata.row_group, range(metadata.num_row_groups))):
            # Repeated values take next to nothing in the file.
            own = max(group.total_byte_size, 8 * group.num_rows * group.num_columns)
            if size and size + own > PART_BYTES:
                parts.append(_RowGroups(file, range(start, at), constants))
                start, size = at, 0
            size += own
        parts.append(_RowGroups(file, range(start, metadata.num_row_groups), constants))
    if not parts:
        raise ValueError(f"The folder {str(path)!r} has no Parquet files.")
    return parts


@contextmanager
def naming(file: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise ValueError(f"A worker cannot find {str(file)!r}. Keep it where every worker has it.") from None
    except (OSError, ValueError) as error:
        raise ValueError(f"Cannot read {str(file)!r}: {str(error).splitlines()[0]}") from None


@contextmanager
def counting_from(start: int) -> Iterator[None]:
    """Let an error about a row of one part give that row's number in the whole table."""
    try:
        yield
    except (ValueError, TypeError) as error:
        message = _ROW.sub(lambda found: f"{found[1]} {int(found[2]) + start}", str(error), count=1)
        raise _plain_type(error)(message) from None


@contextmanager
def about_some_row() -> Iterator[None]:
    """Where a row's number would mislead, let an error name only the column and the value."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise _plain_type(error)(_CELL.sub(r"A cell of\2 column", str(error))) from None


def _plain_type(error: Exception) -> type[Exception]:
    return ValueError if isinstance(error, ValueError) else TypeError


@sizeof.register(Table)  # type: ignore[untyped-decorator]
def _bytes_of(table: Table) -> int:
    """By which a worker knows when to spill."""
    columns = map(table.column, range(len(table.names)))
    return sum(
        (100 if each.holds_objects else each.values.itemsize) * len(each.values) + 4 * len(each)
        for each in columns
    )
