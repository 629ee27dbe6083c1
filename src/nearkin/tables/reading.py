"""`read_table`: a file in, a table out."""

from __future__ import annotations

import io
import os
import warnings
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from nearkin.compiled.threads import with_threads
from nearkin.tables.callers import depth_of_caller
from nearkin.tables.cells import narrow, recode
from nearkin.tables.columns import Column, Spelling, label
from nearkin.tables.folders import read_folder
from nearkin.tables.grids import Grid, Request, column_names
from nearkin.tables.inference import Profile
from nearkin.tables.json_records import JSON_OPENING, read_json
from nearkin.tables.kinds import Kinds, declarations
from nearkin.tables.numerals import read_numeral
from nearkin.tables.schema import Schema
from nearkin.tables.signatures import PARQUET, WORKBOOKS, check_supported
from nearkin.tables.sources import STANDARD_INPUT, as_utf8, content, local_path
from nearkin.tables.specs import ColumnSpec
from nearkin.tables.table import Table
from nearkin.tables.tidying import (
    agreed,
    check_no_second_header,
    check_no_totals,
    mark_gaps,
    settle_spellings,
)


def read_table(
    path: str | os.PathLike[str] | BinaryIO,
    *,
    kinds: Kinds | None = None,
    like: Table | Schema | None = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    gaps: Collection[str] | None = None,
    quotes: bool | None = None,
    keep_case: bool = False,
    encoding: str | None = None,
) -> Table:
    """Read a file or a folder of documents, and infer each column's kind.

    A file may be CSV, TSV, an Excel or OpenDocument workbook, JSON Lines, a JSON array of records or
    Parquet, whatever its extension. A folder of text files gives the columns `file`, `text` and, from
    the names of its subfolders, `label`.

    A title above the header and empty rows are passed over. Every other line becomes a row, or
    stops the reading with a ValueError that names it. So does a spelling that could mean two things.

    Args:
        path: A local file or pipe, gzipped or not, a folder, "-" for standard input, or a file opened for
            bytes. It is never taken as a pattern or a URL.
        kinds: Kinds to use instead of the inferred ones, by column name or position.
        like: The training table or its schema. Columns that it shares with this file are read with
            its names, kinds and spellings, which a file of a few queries could not show by itself.
        sheet: The name of a workbook's sheet, or its position from 0, if several have cells. Other
            formats have no use for it.
        separator: The character between cells. By default a comma, semicolon, tab or bar.
        header: Whether the first row names the columns. Without one they are 0, 1, 2...
        decimal: "." or ",", for a file in which numbers such as 1.234 leave it open.
        dayfirst: Whether 01/02/2024 is in February, for a file in which no date shows it.
        gaps: The texts that mark a gap, instead of NA, N/A, null, ? and the like.
        quotes: Whether quotation marks enclose cells, or are ordinary text. By default they enclose
            cells if all are in place, but a pair that seems to join whole rows is an error.
        keep_case: True if categories that differ only in letter case are different.
        encoding: The text's encoding, as Python names it, if not UTF-8, UTF-16 or Windows-1252.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = pathlib.Path(folder, "orders.csv")
    ...     _ = file.write_text("Orders\\n\\nday;price;paid\\n31/01/2024;1.250,50;Yes\\n01/02/2024;n/a;No\\n")
    ...     read_table(file)
    Table of 2 rows and 3 columns
      day    date     2024-01-31, 2024-02-01
      price  numeric  1250.5,
      paid   binary   Yes, No
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n\0'):
        raise ValueError(f"separator must be one ASCII character, such as ';' or '\\t', not {separator!r}.")
    if not isinstance(like, Table | Schema | None):
        raise TypeError(f"like must be a Table or a Schema, not {type(like).__name__}. Pass as_table(data).")
    if isinstance(like, Table):
        like = Schema.of_table(like)
    markers = agreed(spec.spelling.gaps for spec in like.columns) if like else None
    if gaps is not None:
        markers = frozenset(map(str, [gaps] if isinstance(gaps, str) else gaps))
    if header is None and like and not like.named and not any(spec.scale for spec in like.columns):
        header = False  # With words alone and few rows, nothing in the file itself could show it.
    request = Request(kinds, like, header, Spelling(decimal, dayfirst, any_case=not keep_case, gaps=markers))

    file = path if isinstance(path, io.BufferedIOBase | io.RawIOBase) else local_path(path)
    name = str(file if isinstance(file, Path) else getattr(file, "name", "the stream"))
    source = "standard input" if name == str(STANDARD_INPUT) else repr(name)
    try:
        if isinstance(file, Path) and file != STANDARD_INPUT and file.is_dir():
            found: Grid | Table = read_folder(file, encoding)
        else:
            found = with_threads(None, _read, file, request, sheet, separator, quotes, encoding)
        table = _settle(found if isinstance(found, Table) else _tidy(found, request), request)
    except ValueError as error:
        raise ValueError(f"Cannot read {source}. {error}") from None
    if like and isinstance(found, Grid) and found.empty_rows:  # Answers are matched with queries by position.
        warnings.warn(
            f"Passed over the rows of {source} whose cells are all empty ({found.empty_rows:,}). "
            "The other rows are numbered without them.",
            stacklevel=2,
        )
    return table


def _read(
    file: Path | io.IOBase,
    request: Request,
    sheet: str | int | None,
    separator: str | None,
    quotes: bool | None,
    encoding: str | None,
) -> Grid | Table:
    """A file's cells, in the format that its first bytes show. Only that format's library is imported."""
    data = content(file)
    if data.startswith(PARQUET):
        from nearkin.tables.parquet import read_parquet

        return read_parquet(data)
    if data.startswith(WORKBOOKS):
        from nearkin.tables.workbooks import read_workbook

        return read_workbook(data, sheet, request)
    check_supported(data)
    data = as_utf8(data, encoding)
    if JSON_OPENING.match(data) and not separator:
        return read_json(data, request)
    from nearkin.tables.delimited import split_rows

    rows = split_rows(data, separator, quotes, request)
    del data  # It is as large as the table.
    return rows.grid(request)


def _tidy(grid: Grid, request: Request) -> Table:
    """The steps that all formats share: spare columns, gaps, spellings and totals."""
    header, columns, width = grid.header, grid.columns, len(grid.columns)
    # A separator at the end of each line, or a sheet's margin, makes a column with neither name nor value.
    kept = [at for at in range(width) if (header and header[at]) or len(columns[at].values)] or [0]
    if header is None:
        # A few queries may all have gaps in their last columns.
        needed = min(width, len(request.like.columns)) if request.like else 0
        kept = list(range(max(kept[-1] + 1, needed)))
    all_names, expected = column_names(header, width), request.expectations(header, width)
    names, columns = [all_names[at] for at in kept], [columns[at] for at in kept]
    levels = [spec.levels if (spec := expected[at]) else () for at in kept]
    columns = mark_gaps(columns, request.spelling.gaps, levels, grid.gaps_among_numbers)
    columns = settle_spellings(columns, request.spelling._replace(points_in_doubt=grid.points_in_doubt))
    check_no_second_header(names, columns)
    check_no_totals(names, columns)
    return Table(names, columns, len(columns[0]), named=header is not None)


def conformed(table: Table, like: Schema) -> Table:
    """Some rows in the kinds, types and spellings of a larger table that they are part of."""
    return _settle(table, Request(None, like, None, Spelling()))


def _settle(table: Table, request: Request) -> Table:
    """The table with each column in its final type, so that the text of numbers and dates can be freed."""
    like, declared = request.like, declarations(request.kinds, table.names)
    table = table.with_kinds(request.kinds)
    names, columns = list(table.names), list(map(table.column, range(len(table.names))))
    profiles: list[Profile | None] = [None] * len(names)
    for at, spec in enumerate(request.counterparts(names, table.named)):
        if spec and like and like.named and table.named:
            names[at] = spec.name
        # A column that only the queries have is never needed, so nothing in it may be an error.
        if at in declared or not like:
            profile = table.profile(at)
        elif spec:
            _warn_of_borrowed_mark(columns[at], spec)
            profile = _conform(columns[at], spec)
        else:
            continue
        profiles[at] = profile
        if profile.column.values.dtype.kind != "b":  # TRUE and true are cheap to keep as they were written.
            columns[at] = profile.column
    return Table(names, columns, len(table), named=table.named, verdicts=profiles)


def _warn_of_borrowed_mark(column: Column, spec: ColumnSpec) -> None:
    """Queries with another separator than the training rows' may well have another decimal mark too."""
    own, taught = column.spelling, spec.spelling
    is_borrowed = column.holds_objects and taught.decimal and not own.decimal
    if not is_borrowed or own.points_in_doubt == taught.points_in_doubt:
        return
    for text in column.values:
        numeral = read_numeral(label(text))
        if numeral and len({numeral.with_point, numeral.with_comma} - {None}) == 2:
            value = numeral.with_comma if taught.decimal == "," else numeral.with_point
            warnings.warn(
                f"Read {text!r} in column {spec.name!r} as {label(value)}, by the training rows' decimal "
                f"mark. If that is wrong, save the file with {taught.decimal!r} for decimals.",
                stacklevel=depth_of_caller(),
            )
            return


def _conform(column: Column, spec: ColumnSpec) -> Profile:
    """A column of queries in the type and the spellings of its training column."""
    if spec.scale:
        column = spec.quantities(column)
    elif spec.levels and column.holds_objects and not column.is_nested:
        values = column.objects()
        found = spec.lookup.find(values, column.spelling.any_case)
        column = recode(
            column, [v if at is None else spec.levels[at] for v, at in zip(values, found, strict=True)]
        )
        column = replace(narrow(column), categorical=False, ordered=False)
    order = spec.levels if spec.kind == "ordered" else ()
    return Profile(spec.kind, column, order, spec.reason, declared=not spec.is_number)
