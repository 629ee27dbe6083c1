"""Separated text as a grid: its separator, its quotation marks, and its rows as Arrow splits them."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from nearkin.tables.grids import Grid, Request
from nearkin.tables.layout import HEAD_RECORDS, Layout, Record, find_layout, is_quantity
from nearkin.tables.limits import MAX_CELL_BYTES
from nearkin.tables.names import match_names, quoted
from nearkin.tables.scanning import scan
from nearkin.tables.schema import Schema
from nearkin.tables.tidying import check_no_merged_rows

SEPARATORS = "\t;,|"
"""In order of preference: where two split the lines equally well, the later is inside the values."""

_LINE = re.compile(rb"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_HINT_FOR_EXCEL = re.compile(rb"sep=([\t -!#-~])(?=[\r\n])")
_HEAD_BYTES, _FEWEST_HEAD_LINES = 500_000, 10
_BLOCK_BYTES_A_COLUMN = 4096
"""Arrow makes an array of each column in each block, so a wide file needs larger blocks."""
_QUOTED_CELL = r'"[^"]*(?:""[^"]*)*"'
_REPEATED_TEXT = pa.dictionary(pa.int32(), pa.string())


class Rows(NamedTuple):
    """A file's rows as Arrow's columns of text, and how they were written."""

    header: list[str] | None
    columns: list[pa.ChunkedArray]
    separator: str
    enclosing: bool
    """Whether quotation marks enclose cells."""
    quotes: bool | None
    """What the user said of them."""
    empty_rows: int

    def grid(self, request: Request) -> Grid:
        """The typed cells. This uses `columns` up."""
        # Where no cell can hold a comma, a point marks decimals, unless the training rows say otherwise.
        taught = {spec.spelling.decimal for spec in request.like.columns} if request.like else set()
        mark = "." if self.separator == "," and not self.enclosing and "," not in taught else None
        may_be_joined = self.enclosing and self.quotes is None
        check = partial(check_no_merged_rows, separator=self.separator) if may_be_joined else None
        grid = scan(self.columns, self.header, request, mark, check)
        return grid._replace(
            empty_rows=grid.empty_rows + self.empty_rows, points_in_doubt=self.separator != ","
        )


def split_rows(data: bytes, separator: str | None, quotes: bool | None, request: Request) -> Rows:
    _check_line_lengths(data)
    if hint := _HINT_FOR_EXCEL.match(data):
        data, separator = data[hint.end() :], separator or hint[1].decode()
    if not separator and _holds_bare_texts(_head(data), request.like):
        separator = "\t"
        if request.header is None:
            names = match_names(request.training_names, [line.strip('" \r\n') for line in _head(data)[:1]])
            request = request._replace(header=0 in names)
    given, separator = separator, separator or _sniff_separator(_head(data))
    enclosing, stray_quote = quotes is not False and b'"' in data, None
    if enclosing and not _quotes_are_in_place(data, separator):
        unpadded, enclosed_cells = _unpad_quoted_cells(data, separator)
        if _quotes_are_in_place(unpadded, separator):
            data = unpadded
        else:
            # The marks are plain text, unless they enclose so many cells that a program must have put them.
            enclosing, stray_quote = False, _stray_quote(unpadded, separator)
            if quotes or enclosed_cells > _line_number(data, len(data)) / 10:
                raise stray_quote

    lines = _head(data)
    try:
        layout = find_layout(_records(lines, separator, enclosing), request, separator)
        if not given:
            _check_separator(lines, layout, separator)
        start = sum(len(line.encode()) for line in lines[: layout.start])
        cells, short_empty_rows = _split(data, start, layout, separator, enclosing)
    except ValueError as error:
        raise stray_quote or error from None
    return Rows(layout.names, cells.columns, separator, enclosing, quotes, short_empty_rows)


def _head(data: bytes) -> list[str]:
    lines, filled = [], 0
    for line in _LINE.finditer(data):
        lines.append(line[0].decode())
        filled += not line[0].isspace()
        if filled >= HEAD_RECORDS or (filled >= _FEWEST_HEAD_LINES and line.end() > _HEAD_BYTES):
            break
    return lines


def _sniff_separator(head: Sequence[str]) -> str:
    """The separator that Python's sniffer finds in the first rows. If it finds none, the file is a CSV."""
    # It is shown no title, which would be inconsistent, and no quotes, which it confuses with apostrophes.
    lines = re.sub(r'"[^"]*"|["\']', "x", "".join(head)).replace("\r", "\n").split("\n")
    lines = [line for line in lines if line.strip(f"{SEPARATORS} ")]
    sample = "\n".join(lines[len(lines) // 3 :])
    is_spaced = (
        lines
        and " " in lines[0]
        and not set(SEPARATORS) & set(sample)
        and any(map(is_quantity, lines[-1].split()))
    )
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        return sniffer.sniff(sample, " " if is_spaced else SEPARATORS).delimiter
    except csv.Error:
        return ","


def _holds_bare_texts(head: Sequence[str], like: Schema | None) -> bool:
    """Whether these are queries for a table of texts, one to a line, whose commas are only punctuation."""
    used = [spec for spec in like.columns if spec.kind not in ("identifier", "ignore")] if like else []
    lines = [line.strip() for line in head if line.strip()]
    if [spec.kind for spec in used] != ["text"] or not lines or any("\t" in line for line in lines):
        return False
    splits = [re.split("[,;|]", line) for line in lines[:5]]
    has_header = any(len(cells) > 1 and match_names([used[0].name], cells) != [None] for cells in splits)
    return not has_header and not re.search(r"[,;|]\S", lines[0])


def _check_separator(lines: Sequence[str], layout: Layout, separator: str) -> None:
    """Refuse a file whose first lines are left whole, though a separator splits them alike."""
    filled = [line for line in lines if line.strip()][: 4 if layout.width == 1 else 2]
    for line, following in pairwise(filled):
        for other in SEPARATORS.replace(separator, ""):
            if separator not in line and line.count(other) == following.count(other) > 0:
                raise ValueError(
                    f"Its first lines suggest the separator {other!r}, but the later ones do not. "
                    f"Say which it is, as in separator={other!r}."
                )
    if (
        layout.width == 1
        and layout.names
        and all(separator in row[0] for row in [layout.names, *layout.rows])
    ):
        raise ValueError(
            "Each line is one quoted cell, as a spreadsheet saves a file that it did not split. Split it "
            f"into columns there or, if it is one column, pass separator={separator!r}."
        )


def _records(lines: Sequence[str], separator: str, quotes: bool) -> list[Record]:
    """The records that are not empty, with their cells trimmed."""
    reader = csv.reader(lines, delimiter=separator, quotechar='"' if quotes else None)
    records, start = [], 0
    with suppress(csv.Error):  # A cell too long for this reader only ends the sample.
        for cells in reader:
            if any(trimmed := [cell.strip() for cell in cells]):
                records.append(Record(trimmed, start, reader.line_num))
            start = reader.line_num
    if not records and start < len(lines):
        raise ValueError(f"Line {start + 1} is too long to be a header. Put a line of names above it.")
    return records


def _cell_and_end(separator: str) -> tuple[str, str]:
    """Patterns for a well-formed cell, and for what may follow one."""
    ends = rf"\x{ord(separator):02x}\r\n"
    padding = "" if separator == " " else " *"
    return f'(?:{_QUOTED_CELL}|{padding}(?:[^" {ends}][^{ends}]*)?)', f"[{ends}]"


def _quotes_are_in_place(data: bytes, separator: str) -> bool:
    """Whether each cell that opens a quotation ends by closing it. Arrow would join rows without a word."""
    cell, end = _cell_and_end(separator)
    bounds = pa.py_buffer(np.array([0, len(data)], np.int64))
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, bounds, pa.py_buffer(data)])
    return bool(pc.match_substring_regex(whole, f"^{cell}(?:{end}{cell})*$")[0].as_py())


def _unpad_quoted_cells(data: bytes, separator: str) -> tuple[bytes, int]:
    """The text without spaces round its quoted cells, and how many such cells it has."""
    end = _cell_and_end(separator)[1]
    padding = "" if separator == " " else " *"
    return re.subn(f"(?:^|(?<={end})){padding}({_QUOTED_CELL}){padding}(?={end}|$)".encode(), rb"\1", data)


def _stray_quote(data: bytes, separator: str) -> ValueError:
    cell, end = _cell_and_end(separator)
    well_formed = re.match(f"(?:{cell}{end})*+".encode(), data)
    assert well_formed
    return ValueError(
        f"{_line_at(data, well_formed.end())} has a quotation mark out of place. Correct it or, if they "
        "are plain text, pass quotes=False."
    )


def _split(data: bytes, start: int, layout: Layout, separator: str, quotes: bool) -> tuple[pa.Table, int]:
    """The rows from byte `start` on, as text, and how many empty ones had too few or too many cells."""
    names = list(map(str, range(layout.width)))
    types = dict.fromkeys(names, pa.large_string())
    rows = [row for row in layout.rows if len(row) == layout.width]
    for name, cells in zip(names, zip(*rows, strict=True), strict=False):
        if len(set(cells)) <= len(cells) / 2:
            types[name] = _REPEATED_TEXT
    block_size = max(MAX_CELL_BYTES, _BLOCK_BYTES_A_COLUMN * layout.width)
    misfits: list[arrow_csv.InvalidRow] = []

    def judge(row: arrow_csv.InvalidRow) -> str:
        misfits.append(row)
        return "error" if row.text.replace(separator, "").replace('""', "").strip() else "skip"

    def split(carefully: bool) -> pa.Table:
        return arrow_csv.read_csv(
            pa.py_buffer(data)[start:] if start < len(data) else pa.py_buffer(b"\n"),
            arrow_csv.ReadOptions(column_names=names, block_size=block_size, use_threads=not carefully),
            arrow_csv.ParseOptions(
                delimiter=separator,
                quote_char='"' if quotes else False,
                newlines_in_values=quotes,
                invalid_row_handler=judge if carefully else None,
            ),
            arrow_csv.ConvertOptions(column_types=types, check_utf8=False),
        )

    with suppress(pa.ArrowInvalid):
        return split(carefully=False), 0
    try:  # On one thread, so that the fault reported is the first.
        return split(carefully=True), len(misfits)
    except pa.ArrowInvalid as error:
        if "straddl" in str(error) or not misfits:
            raise ValueError(f"A row is longer than the limit of {MAX_CELL_BYTES:,} bytes.") from None
    row = misfits[-1]
    place = re.compile(rb"(?<![^\r\n])%s(?![^\r\n])" % re.escape(row.text.encode())).search(data, start)
    fault = (
        f"has more than {layout.width} cells. Put quotes round values that hold {separator!r}, or give "
        "another separator"
        if row.actual_columns > layout.width
        else f"has fewer than the table's {layout.width} cells. Complete or remove it, or give the separator"
    )
    raise ValueError(f"{_line_at(data, place.start()) if place else quoted(row.text)} {fault}.")


def _check_line_lengths(data: bytes) -> None:
    """Leaps from line end to line end, as far as the limit allows."""
    start = 0
    while (end := start + MAX_CELL_BYTES) < len(data):
        after = data.rfind(b"\n", start, end) + 1 or data.rfind(b"\r", start, end) + 1
        if not after:
            raise ValueError(
                f"Line {_line_number(data, start)} is longer than the limit of {MAX_CELL_BYTES:,} bytes."
            )
        start = after


def _line_number(data: bytes, at: int) -> int:
    return 1 + data.count(b"\n", 0, at) + data.count(b"\r", 0, at) - data.count(b"\r\n", 0, at)


def _line_at(data: bytes, at: int) -> str:
    line = _LINE.match(data, max(data.rfind(b"\n", 0, at), data.rfind(b"\r", 0, at)) + 1)
    return f"Line {_line_number(data, at)} ({quoted(line[0].decode().strip() if line else '')})"
