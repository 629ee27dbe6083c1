"""Where a result goes: to a terminal as a table, or anywhere else as CSV."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from nearkin.cli.columns import Column, without_clashes
from nearkin.cli.csv_output import write_csv
from nearkin.cli.notes import note

TERMINAL_ROWS = 100


def to_terminal(path: Path | None) -> bool:
    """Whether a person will read the result as it is printed."""
    return path is None and sys.stdout.isatty()


def number_format(path: Path | None) -> Callable[[float], str]:
    """Return how to spell a result: every digit for a program, and enough of them for a person."""
    return rounded if to_terminal(path) else repr


def rounded(number: float) -> str:
    """Spell a number with at least three significant digits.

    >>> [rounded(number) for number in (0.0, 0.5, 0.01234, 12.3456, 215000.4, 3e-9)]
    ['0.000', '0.500', '0.0123', '12.35', '215,000', '3e-09']
    """
    size = abs(number)
    if size >= 1e15 or 0 < size < 1e-4:
        return f"{number:.3g}"
    if 0 < size < 1:
        return f"{number:#.3g}"
    return f"{number:,.{max(0, 4 - len(str(int(size))))}f}"


def write_result(columns: Sequence[Column], n_rows: int, path: Path | None) -> None:
    """Show the first rows of a result in a terminal, or write them all as CSV."""
    if not to_terminal(path):
        write_csv(columns, n_rows, path)
        return
    from nearkin.cli.terminal import show

    cells = zip(*(column.cells(slice(TERMINAL_ROWS)) for column in columns), strict=True)
    show([[column.name for column in without_clashes(columns)], *cells])
    if n_rows > TERMINAL_ROWS:
        note(f"These are the first {TERMINAL_ROWS} of {n_rows:,} rows. Use -o FILE or a pipe for them all.")
