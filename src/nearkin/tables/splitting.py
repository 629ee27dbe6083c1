"""The rows of separated text as Arrow's columns, or an error that names the line at fault."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress, count, islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from nearkin.compiled.threads import each_in_threads
from nearkin.tables.arrow import BYTES_FOR_THREADS, Cells, own_buffer
from nearkin.tables.columns import Array
from nearkin.tables.grids import Want
from nearkin.tables.layout import Layout
from nearkin.tables.limits import MAX_CELL_BYTES
from nearkin.tables.names import quoted
from nearkin.tables.numerals import decimal_mark
from nearkin.tables.scanning import SURELY_EXACT, are_digits

LINE = re.compile(rb"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")

_BLOCK_BYTES_A_COLUMN = 4096
"""Arrow makes an array of each column in each block, so a wide file needs larger blocks."""
_CACHED_BYTES, _BLOCK_BYTES = 2**17, 2**19
_SHORT_BYTES = 2**21
"""The reader codes all the words of a shorter file, which spares importing Arrow's compute functions."""
_CELLS_AT_A_TIME = 2**18
_CODED_TEXT, _NUMBER = pa.dictionary(pa.int32(), pa.large_string()), pa.float64()
_NUMBERS_OR_BLANKS = re.compile(r"(?:(?:-?[0-9]*+(?:\.[0-9]++)?(?<=[0-9])(?:[eE][+-]?[0-9]++)?)?\n)*+")
_CELLS_FOR_A_MARK = 16


def split(
    data: bytes, layout: Layout, separator: str, quotes: bool, wants: Sequence[Want], mark: str | None
) -> tuple[list[Cells | Array], int]:
    """The columns, and how many empty rows had too few or too many cells.

    Columns of nothing but plain numbers and blanks are NumPy's float64, where the decimal `mark` or
    their own cells show a point. All others are Arrow's text.
    """
    start = next(islice(LINE.finditer(data), layout.start - 1, None)).end() if layout.start else 0
    heads = list(zip(*layout.full_rows(), strict=True)) or [()] * layout.width
    are_numbers = [
        want in ("any", "number") and _are_numbers(head, mark)
        for head, want in zip(heads, wants, strict=True)
    ]
    names = list(map(str, range(layout.width)))
    is_short = len(data) < _SHORT_BYTES
    misfits: list[arrow_csv.InvalidRow] = []

    def judge(row: arrow_csv.InvalidRow) -> str:
        misfits.append(row)
        return "error" if row.text.replace(separator, "").replace('""', "").strip() else "skip"

    def read(numbers: bool = False, carefully: bool = False) -> pa.Table:
        types = [
            _NUMBER if numbers and is_number else _text_type(head, is_short and not is_number)
            for head, is_number in zip(heads, are_numbers, strict=True)
        ]
        # A small block stays cached, and a longer line only costs a second reading.
        block_size = max(_BLOCK_BYTES if numbers else MAX_CELL_BYTES, _BLOCK_BYTES_A_COLUMN * layout.width)
        use_threads = not carefully and len(data) >= BYTES_FOR_THREADS
        return arrow_csv.read_csv(
            own_buffer(memoryview(data)[start:] or b"\n"),
            arrow_csv.ReadOptions(column_names=names, block_size=block_size, use_threads=use_threads),
            arrow_csv.ParseOptions(
                delimiter=separator,
                quote_char='"' if quotes else False,
                newlines_in_values=quotes,
                invalid_row_handler=judge if carefully else None,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict(zip(names, types, strict=True)), null_values=[""], check_utf8=False
            ),
        )

    if any(are_numbers) and not _may_have_padded_codes(data, start, separator):
        with suppress(pa.ArrowInvalid):
            if columns := _with_exact_numbers(read(numbers=True).columns, are_numbers):
                return columns, 0
    with suppress(pa.ArrowInvalid):
        return read().columns, 0
    try:  # On one thread, so that the fault reported is the first.
        return read(carefully=True).columns, len(misfits)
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
    raise ValueError(f"{line_at(data, place.start()) if place else quoted(row.text)} {fault}.")


def _text_type(head: Sequence[str], codes_anyway: bool) -> pa.DataType:
    return _CODED_TEXT if codes_anyway or 0 < len(set(head)) <= len(head) / 2 else pa.large_string()


def _are_numbers(cells: Sequence[str], mark: str | None) -> bool:
    is_plain = any(cells) and _NUMBERS_OR_BLANKS.fullmatch("\n".join(cells) + "\n")
    return bool(is_plain) and (mark or decimal_mark(cells[:_CELLS_FOR_A_MARK])) == "."


def _may_have_padded_codes(data: bytes, start: int, separator: str) -> bool:
    """Whether any cell may begin as 007 does, which would not show once it was a number."""
    letters = np.frombuffer(data, np.uint8)
    for at in range(max(0, start - 1), len(letters), _CACHED_BYTES):
        some = letters[at : at + _CACHED_BYTES + 2]
        # Line ends, spaces and quotation marks all come before the comma.
        opens = (some[:-2] <= ord(",")) | (some[:-2] == ord(separator))
        if (opens & (some[1:-1] == ord("0")) & are_digits(some[2:])).any():
            return True
    return data.startswith(b"0") and data[1:2].isdigit()


def _with_exact_numbers(columns: list[Any], are_numbers: Sequence[bool]) -> list[Cells | Array] | None:
    """The columns with their numbers in NumPy, unless one is NaN or so long that it may have lost digits."""

    def convert(places: list[int]) -> bool:
        some = pa.Table.from_arrays([columns[at] for at in places], list(map(str, places)))
        blanks = sum(columns[at].null_count for at in places)
        block = some.to_tensor(null_to_nan=True, row_major=False).to_numpy().T
        for at, numbers in zip(places, block, strict=True):
            columns[at] = numbers
        return bool(blanks + np.count_nonzero((block > -SURELY_EXACT) & (block < SURELY_EXACT)) == block.size)

    # Short columns go many at a time, since each call costs as much as thousands of cells.
    places, rows = list(compress(count(), are_numbers)), len(columns[0])
    step = 1 + _CELLS_AT_A_TIME // (1 + rows)
    groups = [places[at : at + step] for at in range(0, len(places), step)]
    return columns if all(each_in_threads(convert, groups, step * rows)) else None


def check_line_lengths(data: bytes) -> None:
    """Leaps from line end to line end, as far as the limit allows."""
    start = 0
    while (end := start + MAX_CELL_BYTES) < len(data):
        after = data.rfind(b"\n", start, end) + 1 or data.rfind(b"\r", start, end) + 1
        if not after:
            raise ValueError(
                f"Line {line_number(data, start)} is longer than the limit of {MAX_CELL_BYTES:,} bytes."
            )
        start = after


def line_number(data: bytes, at: int) -> int:
    return 1 + data.count(b"\n", 0, at) + data.count(b"\r", 0, at) - data.count(b"\r\n", 0, at)


def line_at(data: bytes, at: int) -> str:
    line = LINE.match(data, max(data.rfind(b"\n", 0, at), data.rfind(b"\r", 0, at)) + 1)
    return f"Line {line_number(data, at)} ({quoted(line[0].decode().strip() if line else '')})"
