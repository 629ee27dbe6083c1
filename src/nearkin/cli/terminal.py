"""Tables for a person at a terminal, however wide the data and however narrow the window."""

import re
from collections.abc import Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nearkin.cli.notes import printable

LONGEST_CELL = 100
LONGEST_KEY = 24
# Cells wrap to this width before the columns are split over several tables.
NARROWEST_COLUMN = 9

_NUMBER = re.compile(r"[+-]?[\d,.]*(e[+-]?\d+)?")
Grid = Sequence[Sequence[Text]]


def show(rows: Sequence[Sequence[str]]) -> None:
    """Print a table whose first row holds the headings."""
    _print(Console(), [[_text(cell) for cell in row] for row in rows])


def show_beside_query(rows: Sequence[Sequence[str]]) -> None:
    """Print headings, a query and its neighbours, with the cells that match the query's dimmed.

    A table too wide for the window is turned on its side, which keeps each column's values together.
    """
    console, query = Console(), rows[1]
    grid: Grid = [[_text(cell) for cell in row] for row in rows[:2]] + [
        [_text(cell, "dim" if cell == asked else "") for cell, asked in zip(row, query, strict=True)]
        for row in rows[2:]
    ]
    if sum(width + 1 for width in _widths(grid)) - 1 > console.width:
        grid = list(zip(*grid, strict=True))
    _print(console, grid)


def _text(cell: str, style: str = "") -> Text:
    # Text, unlike a string, is never read as markup.
    text = Text(printable(cell[: 4 * LONGEST_CELL]), style=style)
    text.truncate(LONGEST_CELL, overflow="ellipsis")
    return text


def _widths(grid: Grid) -> list[int]:
    return [max(1, *(cell_len(cell.plain) for cell in column)) for column in zip(*grid, strict=True)]


def _print(console: Console, grid: Grid) -> None:
    for widths in _panels(_widths(grid), console.width):
        roomy = sum(width + 2 for width in widths.values()) <= console.width
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, int(roomy), 0, 0))
        for column, width in widths.items():
            numbers = all(_NUMBER.fullmatch(row[column].plain) for row in grid[1:])
            table.add_column(
                grid[0][column],
                width=width,
                justify="right" if numbers and column else "left",
                overflow="fold",
            )
        for row in grid[1:]:
            table.add_row(*(row[column] for column in widths))
        console.line()
        console.print(table)


def _panels(wanted: Sequence[int], window: int) -> Iterator[dict[int, int]]:
    """Yield the width of each column of each table. Every table starts with the first column."""
    key = min(wanted[0], LONGEST_KEY, window // 3)
    widths: dict[int, int] = {}
    spare = window - key
    for column in range(1, len(wanted)):
        width = min(wanted[column], NARROWEST_COLUMN)
        if widths and width + 1 > spare:
            yield {0: key} | _widened(widths, wanted, spare)
            widths, spare = {}, window - key
        widths[column] = width
        spare -= width + 1
    yield {0: key} | _widened(widths, wanted, spare)


def _widened(widths: dict[int, int], wanted: Sequence[int], spare: int) -> dict[int, int]:
    """Share out spare room among the columns whose cells would wrap, narrowest first."""
    for _ in range(spare):
        cramped = [column for column, width in widths.items() if width < wanted[column]]
        if not cramped:
            break
        widths[min(cramped, key=widths.__getitem__)] += 1
    return widths
