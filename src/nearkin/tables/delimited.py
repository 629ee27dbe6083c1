"""Separated text as a grid: finding its separator, and what its quotation marks mean."""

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

from nearkin.tables.arrow import Cells
from nearkin.tables.columns import Array
from nearkin.tables.grids import Grid, Request
from nearkin.tables.layout import HEAD_RECORDS, Layout, Record, find_layout, is_quantity
from nearkin.tables.names import match_names
from nearkin.tables.scanning import scan
from nearkin.tables.schema import Schema
from nearkin.tables.splitting import LINE, check_line_lengths, line_at, line_number, split
from nearkin.tables.tidying import check_no_merged_rows

SEPARATORS = "\t;,|"
"""In order of preference: where two split the lines equally well, the later is inside the values."""

_HINT_FOR_EXCEL = re.compile(rb"sep=([\t -!#-~])(?=[\r\n])")
_HEAD_BYTES, _FEWEST_HEAD_LINES = 500_000, 10
_QUOTED_CELL = r'"[^"]*(?:""[^"]*)*"'


class Rows(NamedTuple):
    """A file's rows as columns, and how they were written."""

    layout: Layout
    columns: list[Cells | Array]
    separator: str
    enclosing: bool
    """Whether quotation marks enclose cells."""
    quotes: bool | None
    """What the user said of them."""
    mark: str | None
    """The decimal mark, if it is sure."""
    empty_rows: int

    def grid(self, request: Request) -> Grid:
        """The typed cells. This uses `columns` up."""
        may_be_joined = self.enclosing and self.quotes is None
        check = partial(check_no_merged_rows, separator=self.separator) if may_be_joined else None
        grid = scan(self.columns, self.layout.names, self.layout.full_rows(), request, self.mark, check)
        return grid._replace(
            empty_rows=grid.empty_rows + self.empty_rows, points_in_doubt=self.separator != ","
        )


def split_rows(data: bytes, separator: str | None, quotes: bool | None, request: Request) -> Rows:
    check_line_lengths(data)
    if hint := _HINT_FOR_EXCEL.match(data):
        data, separator = data[hint.end() :], separator or hint[1].decode()
    lines = _head(data)
    if not separator and _holds_bare_texts(lines, request.like):
        separator = "\t"
        if request.header is None:
            names = match_names(request.training_names, [line.strip('" \r\n') for line in lines[:1]])
            request = request._replace(header=0 in names)
    given, separator = separator, separator or _sniff_separator(lines)
    enclosing, stray_quote = quotes is not False and b'"' in data, None
    if enclosing and not _quotes_are_in_place(data, separator):
        unpadded, enclosed_cells = _unpad_quoted_cells(data, separator)
        if _quotes_are_in_place(unpadded, separator):
            data, lines = unpadded, _head(unpadded)
        else:
            # The marks are plain text, unless they enclose so many cells that a program must have put them.
            enclosing, stray_quote = False, _stray_quote(unpadded, separator)
            if quotes or enclosed_cells > line_number(data, len(data)) / 10:
                raise stray_quote

    try:
        layout = find_layout(_records(lines, separator, enclosing), request, separator)
        if not given:
            _check_separator(lines, layout, separator)
        mark, wants = _sure_mark(separator, enclosing, request), request.wants(layout.names, layout.width)
        cells, short_empty_rows = split(data, layout, separator, enclosing, wants, mark)
    except ValueError as error:
        raise stray_quote or error from None
    return Rows(layout, cells, separator, enclosing, quotes, mark, short_empty_rows)


def _sure_mark(separator: str, enclosing: bool, request: Request) -> str | None:
    """Where no cell can hold a comma, a point marks decimals, unless the training rows say otherwise."""
    taught = {spec.spelling.decimal for spec in request.like.columns} if request.like else set()
    return request.spelling.decimal or (
        "." if separator == "," and not enclosing and "," not in taught else None
    )


def _head(data: bytes) -> list[str]:
    lines, filled = [], 0
    for line in LINE.finditer(data):
        lines.append(line[0].decode())
        filled += not line[0].isspace()
        if filled >= HEAD_RECORDS or (filled >= _FEWEST_HEAD_LINES and line.end() > _HEAD_BYTES):
            break
    return lines


def _sniff_separator(head: Sequence[str]) -> str:
    """The separator that Python's sniffer finds in the first rows. If it finds none, the file is a CSV."""
    # It is shown no title, which would be inconsistent, and no quotes, which it confuses with apostrophes.
    lines = re.sub(r'"(?:[^"]*")?', "x", "".join(head)).replace("'", "x").replace("\r", "\n").split("\n")
    lines = [line for line in lines if line.strip(f"{SEPARATORS} ")]
    sample = "\n".join(lines[len(lines) // 3 :])
    is_spaced = (
        lines
        and " " in lines[0]
        and not set(SEPARATORS) & set(sample)
        and any(map(is_quantity, lines[-1].split()))
    )
    if not is_spaced and not any(other in sample for other in SEPARATORS.replace(",", "")):
        return ","  # Sniffing takes as long as all the rest, in a short file.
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
            if any(trimmed := list(map(str.strip, cells))):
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
    from pyarrow.compute import match_substring_regex

    cell, end = _cell_and_end(separator)
    bounds = pa.py_buffer(np.array([0, len(data)], np.int64))
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, bounds, pa.py_buffer(data)])
    return bool(match_substring_regex(whole, f"^{cell}(?:{end}{cell})*$")[0].as_py())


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
        f"{line_at(data, well_formed.end())} has a quotation mark out of place. Correct it or, if they "
        "are plain text, pass quotes=False."
    )
