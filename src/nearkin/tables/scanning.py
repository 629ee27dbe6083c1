"""From Arrow's columns of text to a grid, with a Python string only for each distinct word.

Numbers and dates as programs write them are cast here. A column with anything else in it stays text, and
`parsing` judges it. As in `arrow`, nothing here may import pandas. Arrow's compute functions are slow to
import too, so a short file of words and plain numbers does without them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import reduce
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.compiled.threads import each_in_threads
from nearkin.tables.arrow import Cells, as_mask, factorized, joined, letters_of, offsets_of, view
from nearkin.tables.cells import whole_if_possible
from nearkin.tables.columns import Array, Column, Spelling, object_array
from nearkin.tables.grids import Grid, Request, Want
from nearkin.tables.identifiers import packed
from nearkin.tables.numerals import decimal_mark
from nearkin.tables.tidying import trim
from nearkin.tables.words import GAP_MARKERS, marks_gap

SURELY_EXACT = 1e15

_PLAIN_NUMBER = re.compile(r"-?[0-9]*[.,]?[0-9]+([eE][+-]?[0-9]+)?")
_PLAIN_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[0-9:.]*)?", re.ASCII)
_WITH_POINTS, _WITHOUT_A_MARK = Spelling(".", unit=""), Spelling(unit="")
_SAMPLE_SIZE = 16
_PADDING = " \t\xa0"
"""A line end may be the trace of stray quotes, so it stays for now."""
_CELLS_TO_RELEASE = 200_000
"""The memory of fewer is not worth handing back to the system."""


class _Scanned(NamedTuple):
    column: Column
    blank: Array | None
    """Which rows are blank, if any is."""
    gaps: list[str]
    """The texts that became gaps among its numbers."""
    is_trim: bool = True


def scan(
    cells: list[Cells | Array],
    header: list[str] | None,
    head: Sequence[Sequence[str]],
    request: Request,
    mark: str | None,
    check: Callable[[Sequence[Column]], None] | None,
) -> Grid:
    """The grid of Arrow's columns, without its empty rows. `mark` is the decimal mark, if it is sure.

    `cells` is emptied, so that the memory of each column serves the next. `head` has the first rows' text,
    and `check` sees the columns while theirs is as it was written.
    """
    length, wants = len(cells[0]), request.wants(header, len(cells))
    markers = GAP_MARKERS if request.spelling.gaps is None else request.spelling.gaps
    waiting = dict(enumerate(cells))
    cells.clear()

    def work(at: int) -> _Scanned:
        if isinstance(waiting[at], np.ndarray):
            return _scan_floats(waiting.pop(at), map(itemgetter(at), head))
        return _scan_texts(waiting.pop(at), wants[at], mark, markers)

    # Texts that seldom repeat take longest, so they start first.
    order = sorted(waiting, key=lambda at: getattr(waiting[at], "type", None) != pa.large_string())
    found = dict(zip(order, each_in_threads(work, order, length), strict=True))
    if length * len(wants) >= _CELLS_TO_RELEASE:
        pa.default_memory_pool().release_unused()
    columns, blanks, gaps, are_trim = zip(*map(found.get, range(len(wants))), strict=True)
    if all(blank is not None for blank in blanks):
        kept = ~reduce(np.logical_and, blanks)
        columns = tuple(whole_if_possible(column.take(kept)) for column in columns)
        # An empty row does not show how the file writes a gap.
        gaps = tuple(
            set(own) - {""} if not blank[kept].any() else own for own, blank in zip(gaps, blanks, strict=True)
        )
    if check and not all(are_trim):
        check(columns)
    trimmed = [column if is_trim else trim(column) for column, is_trim in zip(columns, are_trim, strict=True)]
    return Grid(header, trimmed, frozenset().union(*gaps), length - len(columns[0]))


def _scan_texts(cells: Cells, want: Want, mark: str | None, gap_markers: Collection[str]) -> _Scanned:
    texts, codes = joined(cells) if len(cells) else pa.nulls(0, pa.large_string()), None
    del cells
    if pa.types.is_dictionary(texts.type):
        texts, codes = texts.dictionary, view(texts.indices, np.int32)
    if is_padded := _may_be_padded(texts):
        from pyarrow.compute import utf8_trim

        texts = utf8_trim(texts, _PADDING)
    blank = np.diff(offsets_of(texts)) == 0
    blank_rows = None if not blank.any() else blank if codes is None else blank[codes]

    if cast := _quantities(texts, want, mark):
        column, gaps = cast
        column = column if codes is None else replace(column, values=column.values.take(codes))
        return _Scanned(column, blank_rows, gaps if column.holds_numbers else [])

    letters = letters_of(texts)
    is_trim = not blank.any() and letters.min(initial=127) >= ord(" ") and letters.max(initial=0) <= ord("~")
    if is_trim and codes is None and (identifiers := packed(texts, gap_markers)):
        return _Scanned(identifiers, None, [])
    if codes is None or is_padded:
        distinct, positions = factorized(texts)
        codes = positions if codes is None else positions[codes]
    else:
        distinct = texts.to_pylist()
    return _Scanned(Column(object_array(distinct), codes), blank_rows, [], is_trim)


def _may_be_padded(texts: pa.Array) -> bool:
    offsets, letters = offsets_of(texts), letters_of(texts)
    edges = (letters.take(at, mode="clip").tobytes() for at in (offsets[:-1], offsets[1:] - 1))
    return bool(len(letters)) and any(byte in edge for edge in edges for byte in _PADDING.encode())


def _quantities(texts: pa.Array, want: Want, mark: str | None) -> tuple[Column, list[str]] | None:
    some = [text for text in texts[:_SAMPLE_SIZE].to_pylist() if not marks_gap(text)]
    if want in ("any", "number") and some and all(map(_PLAIN_NUMBER.fullmatch, some)):
        return _numbers(texts, mark or decimal_mark(some))
    if want in ("any", "date") and some and all(map(_PLAIN_DATE.fullmatch, some)):
        return _dates(texts)
    return None


def _scan_floats(numbers: Array, head: Iterable[str]) -> _Scanned:
    """Only the `head`'s text shows that 12.0 had a point, which settles how a query's 1,500 is read."""
    column = whole_if_possible(Column(numbers, spelling=_WITH_POINTS))
    are_integers = column.values is not numbers
    if not any("." in cell for cell in head) and (are_integers or not (np.floor(numbers) < numbers).any()):
        column = column.spelt(_WITHOUT_A_MARK)
    if are_integers or not np.count_nonzero(blank := np.isnan(numbers)):
        return _Scanned(column, None, [])
    return _Scanned(column, blank, [""])


def _numbers(texts: pa.Array, mark: str | None) -> tuple[Column, list[str]] | None:
    """Plain numbers and their gap markers, or None for codes such as 007 and all that needs more care."""
    if not (parted := _part_from_gaps(texts)):
        return None
    texts, filled, gaps = parted
    letters, offsets = letters_of(texts), offsets_of(texts)
    after_zero = offsets[:-1][(letters[offsets[:-1]] == ord("0")) & (np.diff(offsets) > 1)] + 1
    marks = {each for each in ".," if (letters == ord(each)).any()}
    if marks - {mark} or are_digits(letters[after_zero]).any():
        return None
    if "," in marks:
        from pyarrow.compute import replace_substring

        texts = replace_substring(texts, ",", ".")
    try:
        numbers = view(texts.cast(pa.float64()), np.float64)
    except pa.ArrowInvalid:
        return None
    if max(-numbers.min(), numbers.max()) >= SURELY_EXACT:
        return None
    spelling = Spelling(mark if marks else None, unit="")
    return whole_if_possible(Column(_with_gaps(numbers, filled), spelling=spelling)), gaps


def _dates(texts: pa.Array) -> tuple[Column, list[str]] | None:
    if not (parted := _part_from_gaps(texts)):
        return None
    texts, filled, gaps = parted
    try:
        return Column(_with_gaps(view(texts.cast(pa.timestamp("us")), "M8[us]"), filled)), gaps
    except pa.ArrowInvalid:
        return None


def _part_from_gaps(texts: pa.Array) -> tuple[pa.Array, Array, list[str]] | None:
    """The texts that end in a digit, where they stand, and the others, which must all mark gaps."""
    offsets = offsets_of(texts)
    filled = (np.diff(offsets) > 0) & are_digits(letters_of(texts)[offsets[1:] - 1])
    if filled.all():
        return texts, filled, []
    gaps = texts.filter(as_mask(~filled)).unique().to_pylist()
    return (
        (texts.filter(as_mask(filled)), filled, gaps) if filled.any() and all(map(marks_gap, gaps)) else None
    )


def _with_gaps(values: Array, filled: Array) -> Array:
    if len(values) == len(filled):
        return values
    spread = np.full(len(filled), None, values.dtype)
    spread[filled] = values
    return spread


def are_digits(letters: Array) -> Array:
    return letters - np.uint8(ord("0")) < 10  # What is below wraps round.
