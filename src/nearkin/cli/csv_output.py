"""A result as CSV that is safe to open in a spreadsheet."""

import re
from collections.abc import Iterable, Iterator, Sequence

from nearkin.cli.columns import Run
from nearkin.tables.numerals import read_numeral

# A sign alone is not a formula.
_FORMULA = re.compile(r"\s*([=@]|[+-]\s*\S)")
# Semicolons and tabs too, since a spreadsheet may split there and find a formula in the second part.
_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')


def defused(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula.

    >>> [defused(cell) for cell in ("=1+1", "-2.5", "-1.250,50 €", "-2+3", "a=b")]
    ["'=1+1", '-2.5', '-1.250,50 €', "'-2+3", 'a=b']
    """
    return "'" + cell if _FORMULA.match(cell) and not read_numeral(cell) else cell


def csv_text(names: Sequence[str], runs: Iterable[Run]) -> Iterator[str]:
    """Yield the header, and then the lines of each run of rows."""
    yield ",".join(_escaped(names)) + "\n"
    for columns, span in runs:
        cells = (
            column.cells(span) if column.holds_numbers else _escaped(column.cells(span)) for column in columns
        )
        lines = map(",".join, zip(*cells, strict=True))
        # A row of one empty cell would be an empty line, which readers pass over.
        yield "\n".join(lines if len(columns) > 1 else (line or '""' for line in lines)) + "\n"


def _escaped(cells: Sequence[str]) -> Sequence[str]:
    # Most columns need nothing, and one look at the whole is far cheaper than one at each cell.
    text = "".join(cells)
    if any(sign in text for sign in "=+-@"):
        cells = [defused(cell) for cell in cells]
    # The csv module of Python 3.11 would leave a carriage return unquoted, and so start a new row.
    if _NEEDS_QUOTES.search(text):
        cells = [
            '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell for cell in cells
        ]
    return cells
