"""Where the table lies in a text file or a sheet: its header, and what stands above it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import filterfalse, islice, pairwise
from typing import NamedTuple

from nearkin.tables.dates import read_date
from nearkin.tables.grids import Request
from nearkin.tables.limits import check_width
from nearkin.tables.names import fold_name, quoted
from nearkin.tables.numerals import read_numeral
from nearkin.tables.schema import Schema
from nearkin.tables.words import marks_gap

HEAD_RECORDS = 200

_ROWS_JUDGED = 50
_SENTENCE_WORDS = 5
_MOST_SLIPS = 2
_YEAR = re.compile(r"(19|20)\d\d")


class Record(NamedTuple):
    """Trimmed cells, not all empty, and the lines or sheet rows that they span."""

    cells: list[str]
    start: int
    end: int


class Layout(NamedTuple):
    names: list[str] | None
    """The header's cells, one for each column, or None if the file has no header."""
    width: int
    start: int
    """How many lines stand before the first row."""
    rows: list[list[str]]
    """The first rows."""

    def full_rows(self) -> list[list[str]]:
        return [row for row in self.rows if len(row) == self.width]


def find_layout(records: Sequence[Record], request: Request, separator: str | None) -> Layout:
    """The layout that the first records show. A sheet has no separator."""
    if not records:
        raise ValueError("It is empty.")
    width = _usual_width(records)
    check_width(width)

    header, known = request.header, set(map(fold_name, request.training_names))
    recognised = [at for at, r in enumerate(records[:_ROWS_JUDGED]) if _names_columns(r.cells, known)]
    if header is None and not recognised and request.like and _is_like_a_row(records[0].cells, request.like):
        header = False
    top = recognised[0] if recognised and header is not False else _first_full_record(records, width)
    under_title = _is_title(records[:top], records[top], width)
    if header is False and not under_title:
        top = 0
    first, rows = records[top], [record.cells for record in records[top + 1 :]]
    if len(rows) <= 1:  # Too few rows to outvote the lines above them.
        width = len(rows[0] if rows else first.cells)
    names = _pad(first.cells, rows, width)
    place = f"Line {first.start + 1}" if separator else f"Row {first.start + 1} of the sheet"
    where = f"{place} ({quoted((separator or ', ').join(first.cells))})"
    if header is not False and not recognised:
        seems_header = _is_header(names, [row for row in rows[:_ROWS_JUDGED] if len(row) == width])
        if top and not under_title and seems_header is False and header is None:
            raise ValueError(
                f"{where} looks like a row of {width} cells, but nothing above it names that many columns. "
                f"Name each one, {'give the separator, ' if separator else ''}remove what is above it or, "
                "if that is a row too, pass header=False."
            )
        if header is None and seems_header is None:
            raise ValueError(
                f"{where} could be the header or the first row. Say which with header=True or header=False."
            )
        header = header or seems_header
    elif header is None:
        header = True
    if not header:
        return Layout(None, width, first.start, [first.cells, *rows])
    if len(names) != width:
        raise ValueError(
            f"The header on line {first.start + 1} has {len(first.cells)} names, but the rows have {width} "
            f"cells. Give each column one name, and put quotes round values that contain {separator!r}."
        )
    if len(rows) > 1 and _is_rule(rows[0], rows[1]):
        return Layout(names, width, records[top + 1].end, rows[1:])
    return Layout(names, width, first.end, rows)


def is_quantity(text: str) -> bool:
    return bool(read_numeral(text) or read_date(text))


def _are_mostly_quantities(cells: Sequence[str]) -> bool:
    """Whether nine in ten are."""
    others = filterfalse(is_quantity, cells)
    return next(islice(others, len(cells) // 10, None), None) is None


def _usual_width(records: Sequence[Record]) -> int:
    """The width that accounts for the most cells."""
    widths = Counter(len(record.cells) for record in records)
    return max(widths, key=lambda width: (width * widths[width], widths[width]))


def _is_rule(cells: list[str], below: list[str]) -> bool:
    """Whether a record is only dashes, some of them above numbers: a line drawn under the header."""
    above_numbers = any(cell and is_quantity(under) for cell, under in zip(cells, below, strict=False))
    return above_numbers and not "".join(cells).strip("-")


def _names_columns(cells: list[str], known: set[str]) -> bool:
    return bool(known) and sum(fold_name(cell) in known for cell in cells) > len(known) / 2


def _is_like_a_row(cells: list[str], like: Schema) -> bool:
    """Whether most of a record's words are categories of the training rows, and none names a column."""
    words = [cell for cell in cells if not (marks_gap(cell) or is_quantity(cell))]
    if set(map(fold_name, words)) & set(map(fold_name, like.names)):
        return False
    found = [spec.lookup.find(words, any_case=True) for spec in like.columns if spec.levels]
    known = sum(any(at is not None for at in places) for places in zip(*found, strict=True))
    return known > 0 and known >= len(words) / 2


def _first_full_record(records: Sequence[Record], width: int) -> int:
    """The first record that is not a title, a note or a row of group names, all of which fill few cells."""
    filled = [len(record.cells) - record.cells.count("") for record in records[:_ROWS_JUDGED]]
    reach = [bytes(map(bool, record.cells)).rindex(True) + 1 for record in records[:_ROWS_JUDGED]]
    start = 0
    for at, (record, following) in enumerate(pairwise(records[:_ROWS_JUDGED])):
        if reach[at] >= min(width, max(reach)):
            break
        if following.start > record.end:  # Narrow lines above an empty one are notes, however full.
            start = at + 1
    for at in range(start, len(filled)):
        cells = records[at].cells
        has_index_column = len(cells) == width and not cells[0] and filled[at] == width - 1
        if filled[at] > max(filled) / 2 or has_index_column:
            return at
    return 0


def _is_title(above: Sequence[Record], first: Record, width: int) -> bool:
    """Whether records are surely no rows and no header: too narrow, and set apart by an empty line."""
    narrow = (len(r.cells) < width or (width > 2 and sum(map(bool, r.cells)) == 1) for r in above)
    return bool(above) and above[-1].end < first.start and all(narrow)


def _pad(names: list[str], rows: Sequence[list[str]], width: int) -> list[str]:
    """A header made as wide as the rows, where the difference has an innocent cause."""
    if len(names) > width and not any(names[width:]):
        return names[:width]
    if len(names) < width and not any(any(row[len(names) :]) for row in rows):
        return names + [""] * (width - len(names))
    if len(names) == width - 1 and [row[0] for row in rows[:3]] == ["1", "2", "3"]:
        return ["", *names]  # R leaves its row numbers without a name.
    return names


def _is_header(first: list[str], rows: Sequence[list[str]]) -> bool | None:
    """Whether the first record names the columns, by how unlike the rows it is. None if it is unclear."""
    rows = [row for row in rows if row != first]
    if not rows:
        return not any(map(is_quantity, first))
    above_quantities, quantities = [], []
    columns = names_of_quantities = recurring = new_categories = sentences = 0
    for top, *cells in zip(first, *rows, strict=False):
        cells = [cell for cell in cells if not marks_gap(cell)]
        columns += bool(top or cells)
        if _are_mostly_quantities(cells) and (cells or is_quantity(top)):
            if is_quantity(top):
                above_quantities.append(top)
                quantities += cells
            else:
                names_of_quantities += not marks_gap(top)
                if names_of_quantities > _MOST_SLIPS:
                    return True
        elif top in cells:
            recurring += 1
        elif len(top.split()) >= _SENTENCE_WORDS and len(set(cells)) > len(cells) / 2:
            sentences += 1
        elif cells and len(set(cells)) <= len(cells) / 2:
            new_categories += 1
    if names_of_quantities:  # A word among numbers may also be a slip in a first row like all the others.
        return not (above_quantities and recurring > names_of_quantities)
    if not above_quantities:
        if recurring >= columns / 2:
            return False
        # A sentence above others may be the first message, or the question that they answer.
        return None if sentences and new_categories <= sentences and columns <= 3 * sentences else True
    if recurring:
        return False
    # Numbers can be names too: years, or the positions that pandas writes for unnamed columns.
    are_years = all(map(_YEAR.fullmatch, above_quantities))
    are_positions = above_quantities == [str(at) for at in range(len(above_quantities))]
    if len(set(above_quantities)) > 1 and are_years and not any(map(_YEAR.fullmatch, quantities)):
        return True
    if len(above_quantities) > 1 and are_positions:
        return None if any(map(str.isdigit, quantities)) else True
    return None if new_categories or are_years else False
