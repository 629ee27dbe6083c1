"""From options to the table and the queries."""

import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from nearkin.cli.notes import counted
from nearkin.cli.options import Reading, Source
from nearkin.cli.saved import is_saved
from nearkin.tables import Schema, Table, read_table
from nearkin.tables.sources import named_stream

Reopen = Callable[[], Path | BinaryIO]


class Queries(NamedTuple):
    """A query file, matched with the table that it will search."""

    table: Table
    """Every column of the file."""
    rows: Table
    """The same rows, as the index takes them."""
    counterparts: dict[Any, Any]
    """For each column of the source that the file has, its name in the file."""
    carried: list[Any]
    """The file's columns that take no part in the distance, such as identifiers."""
    reopen: Reopen | None = None


def read_source(source: Source, stream: Path | BinaryIO | None = None) -> Table:
    """Read the main table, with the kinds that the options declare. `stream` stands in for its file."""
    if is_saved(source.file):
        raise ValueError(f"{source.file} is a saved model, and this command takes a table.")
    table = read_file(stream or source.file, source.reading, kinds=declared_kinds(source))
    return with_rows(table, source.file)


def declared_kinds(source: Source) -> dict[str, str | list[str]]:
    kinds: dict[str, str | list[str]] = {}
    for name, kind in pairs(source.kind, "--kind", "zip=nominal"):
        kinds[name] = [level.strip() for level in kind.split(",")] if "," in kind else kind
    for names in source.ignore or ():
        kinds |= dict.fromkeys(names.split(","), "ignore")
    return kinds


def with_rows(table: Table, path: Path) -> Table:
    """The table that was read from `path`, unless it has no rows."""
    if not len(table):
        raise ValueError(f"{path} has a header but no rows.")
    return table


def check_one_pipe(paths: Iterable[Path | None]) -> None:
    """Refuse to read standard input twice."""
    if [str(path) for path in paths].count("-") > 1:
        raise ValueError("Standard input can be only one of the tables. Save the others to files.")


def read_queries(path: Path, source: Source, whole: Table | Schema, searched: Table | Schema) -> Queries:
    """Read a query file as the source was read. `searched` is the whole source less any target."""
    check_one_pipe([source.file, path])
    reopen = reopener(path)
    queries = match_queries(
        lambda like: read_file(reopen(), source.reading, like=like), path, source, whole, searched
    )
    return queries._replace(reopen=reopen)


def match_queries(
    read: Callable[[Table | Schema], Table],
    path: Path,
    source: Source,
    whole: Table | Schema,
    searched: Table | Schema,
) -> Queries:
    """`read` gives the queries with the kinds of some training columns."""
    rows = table = read(searched)
    if table.named and whole.named:
        counterparts = {name: name for name in whole.names if name in table}
    else:
        # Without names, only the count of columns tells whether the target is among them.
        layout = whole if len(table.names) == len(whole.names) else searched
        if len(table.names) != len(layout.names):
            raise ValueError(
                f"{path} has {counted(len(table.names), 'column')} and {source.file} has {len(whole.names)}. "
                "Give both files a header, or the same columns in the same order."
            )
        if layout is not searched:
            table = read(whole)
        counterparts = dict(zip(layout.names, table.names, strict=True))
        rows = table.select([counterparts[name] for name in searched.names])
    measured = {counterparts.get(name) for name in set(searched.names) - set(telling(searched))}
    return Queries(table, rows, counterparts, [n for n in table.names if n not in measured])


def telling(table: Table | Schema) -> list[Any]:
    """The columns that tell people which row is which: those left out and, with no identifier, texts."""
    kinds, ignored = table.kinds, table.ignored
    shows_texts = "identifier" not in kinds.values()
    return [name for name in kinds if name in ignored or (shows_texts and kinds[name] == "text")]


def reopener(path: Path) -> Reopen:
    """What lets a file be read twice, even if it is a pipe."""
    if not (path.is_fifo() or (str(path) == "-" and sys.stdin and not sys.stdin.isatty())):
        return lambda: path
    data = path.read_bytes() if path.is_fifo() else sys.stdin.buffer.read()
    return lambda: named_stream(data, path)


def as_written(table: Table, stream: Path | BinaryIO, reading: Reading, like: Table | None) -> Table:
    """A table's file again, with each cell as the text that it has there."""
    reading = replace(reading, gap=[])
    with warnings.catch_warnings(action="ignore"):  # The first reading gave them.
        return read_file(stream, reading, like=like, kinds=dict.fromkeys(table.names, "ignore"))


def read_file(path: Path | BinaryIO, reading: Reading, **options: Any) -> Table:
    """`options` are further arguments of `read_table`."""
    return read_table(
        path,
        sheet=reading.sheet,
        separator="\t" if reading.separator in ("tab", r"\t") else reading.separator,
        header=reading.header,
        decimal=reading.decimal,
        dayfirst=reading.dayfirst,
        gaps=reading.gap,
        quotes=reading.quotes,
        keep_case=reading.keep_case,
        encoding=reading.encoding,
        **options,
    )


def pairs(settings: list[str] | None, option: str, example: str) -> list[tuple[str, str]]:
    """Split each value of a repeated option at its first equals sign."""
    for setting in settings or ():
        if "=" not in setting:
            raise ValueError(f"{option} takes a name and a value, as in {option} {example}, not {setting!r}.")
    return [(name, value) for name, _, value in (setting.partition("=") for setting in settings or ())]
