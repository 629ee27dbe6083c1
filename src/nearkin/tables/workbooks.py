"""One sheet of an Excel or OpenDocument workbook as a grid, read by calamine."""

from __future__ import annotations

import io
import warnings
import zipfile
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from nearkin.tables.callers import depth_of_caller
from nearkin.tables.cells import plain_value
from nearkin.tables.columns import label
from nearkin.tables.grids import Grid, Request, typed_grid
from nearkin.tables.layout import HEAD_RECORDS, Record, find_layout
from nearkin.tables.limits import check_expansion, check_width
from nearkin.tables.names import listing, match_names, quoted, suggestion
from nearkin.tables.signatures import ZIP


def read_workbook(data: bytes, sheet: str | int | None, request: Request) -> Grid:
    try:
        if data.startswith(ZIP):
            parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
            check_expansion(len(data), sum(part.file_size for part in parts))
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            rows = _rows(_only_sheet(book) if sheet is None else _named_sheet(book, sheet))
    except PasswordError:
        raise ValueError("The workbook has a password. Save a copy without one.") from None
    except (CalamineError, zipfile.BadZipFile) as error:
        if "limit exceeded" in str(error):
            raise ValueError(
                "A sheet spans more than the limit of 100 million cells. Clear any cell far from the table."
            ) from None
        raise ValueError(
            f"It is a damaged workbook, or an archive of something else ({quoted(str(error))}). "
            "Save the workbook again, or unpack the archive."
        ) from None

    numbers = list(rows)
    head = [
        Record([label(plain_value(c)).strip() for c in rows[at]], at, at + 1) for at in numbers[:HEAD_RECORDS]
    ]
    layout = find_layout(head, request, separator=None)
    body = [rows[at] for at in numbers if at >= layout.start]
    if len(body) > 1 and layout.width > 2 and numbers[-1] - numbers[-2] > 1:
        _check_no_footnote(body[-1], numbers[-1])
    grid = typed_grid(layout.names, list(zip(*body, strict=True)) or [()] * layout.width, request)
    return grid._replace(empty_rows=numbers[-1] + 1 - layout.start - len(body), points_in_doubt=True)


def _only_sheet(book: CalamineWorkbook) -> CalamineSheet:
    shown = [
        about.name
        for about in book.sheets_metadata
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
    ]
    filled = [sheet for sheet in (_sheet(book, name) for name in shown) if sheet.height]
    if not filled:
        raise ValueError("It is empty.")
    if len(filled) == 1:
        return filled[0]
    largest = max(filled, key=lambda sheet: sheet.height * sheet.width)
    others = [sheet for sheet in filled if sheet is not largest]
    if not _is_table(largest) or any(map(_is_table, others)):
        raise ValueError(
            f"It has {len(filled)} sheets with cells: {listing([sheet.name for sheet in filled], 12)}. "
            f"Choose one, as in sheet={largest.name!r}."
        )
    warnings.warn(
        f"Read the sheet {largest.name!r}, and took {listing([sheet.name for sheet in others])} for notes. "
        f"To choose a sheet, name it, as in sheet={largest.name!r}.",
        stacklevel=depth_of_caller(),
    )
    return largest


def _is_table(sheet: CalamineSheet) -> bool:
    return sheet.height > 1 and sheet.width > 1


def _named_sheet(book: CalamineWorkbook, wanted: str | int) -> CalamineSheet:
    names = book.sheet_names
    [at] = [wanted] if isinstance(wanted, int) else match_names([wanted], names)
    if at is None or not 0 <= at < len(names):
        raise ValueError(f"It has no sheet {wanted!r}. {suggestion(wanted, names, 'sheets')}")
    return _sheet(book, names[at])


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # OpenDocument
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _rows(sheet: CalamineSheet) -> dict[int, list[Any]]:
    """The rows that hold anything, by their place in the sheet. Errors such as #N/A are empty cells."""
    check_width(sheet.width)
    top, left = sheet.start or (0, 0)
    rows = {
        at: row for at, row in enumerate(sheet.to_python(empty_as_none=True), top) if _holds_anything(row)
    }
    try:
        merged = sheet.merged_cell_ranges
    except CalamineError:  # OpenDocument
        merged = []
    # A cell merged down several rows shows its value in each, but stores it only in the first.
    for (first, column), (last, _) in merged:
        if first in rows and 0 <= column - left < sheet.width:
            for at in filter(rows.__contains__, range(first + 1, min(last + 1, top + sheet.height))):
                rows[at][column - left] = rows[first][column - left]
    return rows


def _holds_anything(row: list[Any]) -> bool:
    return float in map(type, row) or any(cell is not None and str(cell).strip() for cell in row)


def _check_no_footnote(row: list[Any], at: int) -> None:
    filled = [cell for cell in row if cell is not None]
    if len(filled) == 1 and isinstance(filled[0], str):
        raise ValueError(
            f"Row {at + 1} of the sheet ({quoted(filled[0])}) looks like a note under the table. Remove it."
        )
