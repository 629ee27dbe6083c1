"""A command's files, as parts that the workers read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from nearkin.cli.inputs import Queries, match_queries, read_file, read_queries, read_source
from nearkin.cli.options import Source
from nearkin.cli.sizes import is_parquet_folder
from nearkin.distributed import parts
from nearkin.distributed.parts import FilePart, FileParts, in_blocks, load, parquet_parts
from nearkin.distributed.text_parts import can_cut, find_cuts, read_sample, text_parts
from nearkin.tables import Schema, Table
from nearkin.tables.reading import conformed
from nearkin.tables.signatures import is_parquet


def is_divided(path: Path) -> bool:
    """Otherwise it is small, or of a format that can only be read whole, and this process reads it."""
    if path.is_file() and path.stat().st_size <= parts.PART_BYTES // 2 and not is_parquet(path):
        return False
    return is_parquet_folder(path) or is_parquet(path) or can_cut(path)


def source_parts(source: Source) -> FileParts:
    """In a text file, a sample settles which columns hold numbers and dates, and their spelling."""
    path = source.file
    if not is_divided(path):
        return FileParts([read_source(source)])
    if path.is_dir() or is_parquet(path):
        return FileParts(parquet_parts(path))
    cuts, read = find_cuts(path), partial(read_file, reading=source.reading)
    like = Schema.of_table(read_sample(path, cuts, partial(read_source, source)))
    return FileParts(text_parts(path.resolve(), cuts, partial(read, like=like)))


class QueryParts(NamedTuple):
    parts: Sequence[Any]
    counterparts: dict[Any, Any]
    carried: list[Any]
    selected: list[Any] | None
    """The columns that the index takes, where it takes them by position."""

    def bare(self) -> "QueryParts":
        return self._replace(parts=())

    def load(self, part: Any) -> Queries:
        table = load(part)
        rows = table if self.selected is None else table.select(self.selected)
        return Queries(table, rows, self.counterparts, self.carried)


def query_parts(
    path: Path, source: Source, whole: Schema, searched: Schema, block_size: Callable[[int], int]
) -> QueryParts:
    """`searched` is the whole source less any target."""
    pieces: list[Any] = []
    if is_divided(path):
        cuts = None if path.is_dir() or is_parquet(path) else find_cuts(path)

        def read_first(like: Table | Schema) -> Table:
            assert isinstance(like, Schema)
            pieces[:] = (
                text_parts(path.resolve(), cuts, partial(read_file, reading=source.reading, like=like))
                if cuts
                else [_Conformed(part, like) for part in parquet_parts(path)]
            )
            return load(pieces[0])  # type: ignore[no-any-return]

        first = match_queries(read_first, path, source, whole, searched)
    else:
        first = read_queries(path, source, whole, searched)
        pieces = in_blocks(first.table, block_size(len(first.table)))
    selected = None if first.rows is first.table else list(first.rows.names)
    return QueryParts(pieces, first.counterparts, first.carried, selected)


@dataclass(frozen=True)
class _Conformed(FilePart):
    part: FilePart
    like: Schema

    def read(self) -> Table:
        return conformed(self.part.read(), self.like)
