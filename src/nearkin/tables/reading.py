"""`read_table`: a file in, a table out."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from nearkin.tables.cells import narrow, recode
from nearkin.tables.columns import Column, Spelling
from nearkin.tables.inference import Profile
from nearkin.tables.kinds import Kinds, declarations
from nearkin.tables.layout import Layout, find_layout
from nearkin.tables.names import Name, match_names
from nearkin.tables.numerals import are_padded_codes, decimal_mark, read_numeral
from nearkin.tables.scanning import BULK_BYTES, BULK_COLUMNS, scan_parquet, scan_text
from nearkin.tables.schema import Schema
from nearkin.tables.specs import ColumnSpec
from nearkin.tables.staging import scratch_file, stage
from nearkin.tables.table import Table
from nearkin.tables.tidying import (
    agreed,
    check_no_merged_rows,
    check_no_totals,
    mark_gaps,
    settle_spellings,
    trim,
)
from nearkin.tables.words import marks_gap

_UNSUPPORTED = {
    b"PK\x03\x04": "an Excel workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"ARROW1": "an Arrow file",
    b"SQLite format": "an SQLite database",
    b"%PDF-": "a PDF document",
    b"\x93NUMPY": "a NumPy array file",
}
_ROWS_FOR_MARKS = 24
_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+://")


class _TextOptions(NamedTuple):
    separator: str | None
    header: bool | None
    quotes: bool | None
    encoding: str
    spelling: Spelling


def read_table(
    path: str | os.PathLike[str],
    *,
    kinds: Kinds | None = None,
    like: Table | Schema | None = None,
    separator: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    gaps: Collection[str] | None = None,
    quotes: bool | None = None,
    keep_case: bool = False,
    encoding: str = "utf-8-sig",
) -> Table:
    """Read a CSV, TSV or Parquet file, whatever its extension, and infer each column's kind.

    A title above the header and empty rows are passed over. Every other line becomes a row, or
    stops the reading with a ValueError that names it. So does a spelling that could mean two things.

    Args:
        path: A local file, gzipped or not. It is never taken as a pattern or a URL.
        kinds: Kinds to use instead of the inferred ones, by column name or position.
        like: The training table or its schema. Columns that it shares with this file are read with
            its names, kinds and spellings, which a file of a few queries could not show by itself.
        separator: The character between cells. By default a comma, semicolon, tab or bar.
        header: Whether the first row names the columns. Without one they are 0, 1, 2...
        decimal: "." or ",", for a file in which numbers such as 1.234 leave it open.
        dayfirst: Whether 01/02/2024 is in February, for a file in which no date shows it.
        gaps: The texts that mark a gap, instead of NA, N/A, null, ? and the like.
        quotes: Whether quotation marks enclose cells, or are ordinary text. By default they enclose
            cells, but a pair that seems to join whole rows is an error.
        keep_case: True if categories that differ only in letter case are different.
        encoding: The text's encoding, as Python names it. UTF-8 by default.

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
    if separator is not None and (len(separator) != 1 or separator in '"\r\n\0'):
        raise ValueError(f"separator must be one character, such as ';' or '\\t', not {separator!r}.")
    if not isinstance(like, Table | Schema | None):
        raise TypeError(f"like must be a Table or a Schema, not {type(like).__name__}. Pass as_table(data).")
    if isinstance(like, Table):
        specs = (ColumnSpec.fit(name, like.profile(at)) for at, name in enumerate(like.names))
        like = Schema(tuple(specs), like.named)
    markers = agreed(spec.spelling.gaps for spec in like.columns) if like else None
    if gaps is not None:
        markers = frozenset(map(str, [gaps] if isinstance(gaps, str) else gaps))
    if header is None and like and not like.named and not any(spec.scale for spec in like.columns):
        header = False  # With words alone and few rows, nothing in the file itself could show it.
    spelling = Spelling(decimal, dayfirst, any_case=not keep_case, gaps=markers)
    options = _TextOptions(separator, header, quotes, encoding, spelling)

    file = _local_file(path)
    try:
        with file.open("rb") as stream:
            magic = stream.read(16)
        for start, description in _UNSUPPORTED.items():
            if magic.startswith(start):
                raise ValueError(
                    f"It is {description}, which is not supported. Save the table as CSV or Parquet."
                )
        table = (
            scan_parquet(file) if magic.startswith(b"PAR1\x15") else _read_text(file, options, kinds, like)
        )
        return _settle(table, kinds, like)
    except ValueError as error:
        raise ValueError(f"Cannot read {str(file)!r}. {error}") from None


def _local_file(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(
            f"read_table takes a path, not {type(path).__name__}. For data in memory, use as_table."
        )
    file = Path(path).expanduser()
    if file.is_file():
        return file
    if file.is_dir():
        raise IsADirectoryError(f"{str(file)!r} is a folder. Give the path of one file.")
    if file.exists() or str(path) == "-":
        raise ValueError("Standard input and pipes are not supported. Save the table to a file first.")
    if _URL.match(str(path)):
        raise ValueError(f"{str(path)!r} is a URL, and only local files are read. Download it first.")
    raise FileNotFoundError(f"There is no file {str(file)!r}. Check the path.")


def _read_text(file: Path, options: _TextOptions, kinds: Kinds | None, like: Schema | None) -> Table:
    training_names = like.names if like and like.named else ()
    quotes = options.quotes in (None, True)
    with scratch_file() as copy:
        layout, n_emptied = stage(
            file,
            copy,
            options.encoding,
            lambda head: find_layout(head, options.separator, options.header, quotes, training_names),
        )
        header = layout.names or [""] * layout.width
        names = [(name or f"Unnamed: {at}") if layout.names else at for at, name in enumerate(header)]
        expected = _expectations(names, layout.names is not None, kinds, like)
        as_text = {at for at, spec in enumerate(expected) if spec and spec.scale != "number"}
        is_bulk = copy.stat().st_size >= BULK_BYTES * max(1, layout.width / BULK_COLUMNS)
        numbers = _number_marks(layout, options, as_text) if is_bulk else None
        columns = scan_text(copy, layout, numbers)
    if options.quotes is None:
        check_no_merged_rows(columns, layout.separator)
    columns = list(map(trim, columns))

    # A separator at the end of each line makes a column with neither a name nor a value.
    while len(names) > 1 and not header[len(names) - 1] and not len(columns[-1].values):
        del names[-1], columns[-1], expected[-1]
    columns = mark_gaps(columns, options.spelling.gaps, [spec.levels if spec else () for spec in expected])
    columns = settle_spellings(columns, options.spelling._replace(points_in_doubt=layout.separator != ","))
    check_no_totals(names, columns)
    if like and n_emptied:  # Answers are matched with their queries by position.
        warnings.warn(
            f"Passed over the rows of {str(file)!r} whose cells are all empty ({n_emptied:,}). "
            "The other rows are numbered without them.",
            stacklevel=3,
        )
    return Table(names, columns, len(columns[0]), named=layout.names is not None)


def _expectations(
    names: Sequence[Name], named: bool, kinds: Kinds | None, like: Schema | None
) -> list[ColumnSpec | None]:
    """What is known of each column before it is read, from its declaration or else from training."""
    specs = _counterparts(names, named, like)
    for at, (kind, order) in declarations(kinds, names).items():
        specs[at] = ColumnSpec(names[at], kind, order, scale="number" if kind == "numeric" else None)
    return specs


def _number_marks(layout: Layout, options: _TextOptions, as_text: set[int]) -> dict[int, str | None]:
    """The columns whose first rows are all numbers, each with its decimal mark, or None for whole numbers."""
    if any(map(read_numeral, options.spelling.gaps or ())):
        return {}
    rows = [row for row in layout.rows[:_ROWS_FOR_MARKS] if len(row) == layout.width]
    own = {}
    for at, cells in enumerate(zip(*rows, strict=True)):
        texts = [cell for cell in cells if not marks_gap(cell)]
        if at not in as_text and texts and all(map(read_numeral, texts)) and not are_padded_codes(texts):
            own[at] = options.spelling.decimal or decimal_mark(texts)
    shared = agreed(own.values())
    return {at: mark or shared for at, mark in own.items()}


def _counterparts(names: Sequence[Name], named: bool, like: Schema | None) -> list[ColumnSpec | None]:
    """For each column, the training column that it stands for, if any."""
    if like and named and like.named:
        return [None if at is None else like.columns[at] for at in match_names(names, like.names)]
    if like and len(names) == len(like.columns):
        return list(like.columns)
    return [None] * len(names)


def _settle(table: Table, kinds: Kinds | None, like: Schema | None) -> Table:
    """The table with each column in its final type, so that the text of numbers and dates can be freed."""
    declared = declarations(kinds, table.names)
    table = table.with_kinds(kinds)
    names, columns = list(table.names), list(map(table.column, range(len(table.names))))
    profiles: list[Profile | None] = [None] * len(names)
    for at, spec in enumerate(_counterparts(names, table.named, like)):
        if spec and like and like.named and table.named:
            names[at] = spec.name
        # A column that only the queries have is never needed, so nothing in it may be an error.
        if at in declared or not like:
            profile = table.profile(at)
        elif spec:
            profile = _conform(columns[at], spec)
        else:
            continue
        profiles[at] = profile
        if profile.column.values.dtype.kind != "b":  # TRUE and true are cheap to keep as they were written.
            columns[at] = profile.column
    return Table(names, columns, len(table), named=table.named, verdicts=profiles)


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
