"""Where a result goes: to a terminal as a table, or anywhere else as CSV, JSON or Parquet."""

import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path

from nearkin.cli.columns import Column, without_clashes
from nearkin.cli.csv_output import csv_text
from nearkin.cli.destinations import check_destination, opened
from nearkin.cli.json_output import json_text
from nearkin.cli.notes import note
from nearkin.cli.options import Output

TERMINAL_ROWS = 100
ROWS_AT_A_TIME, CELLS_AT_A_TIME = 10_000, 1_000_000

_FORMATS = {".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}
# A program that goes by the name would fail to open text under one of these.
_NOT_TEXT = {".xlsx", ".xls", ".ods", ".feather", ".npy", ".gz", ".zip", ".html", ".pdf"}


def check_output(output: Output, inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work is done, an output that could not be written or would replace an input."""
    check_destination(output.path, inputs)
    if output.path and not output.format and (ending := output.path.suffix.lower()) in _NOT_TEXT:
        raise ValueError(
            f"Results are not written as {ending}. End the name in .csv, .json, .jsonl or .parquet."
        )
    if output.format == "parquet" and not output.path:
        raise ValueError("Parquet is written to a file. Name one with -o.")


def to_terminal(output: Output) -> bool:
    """Whether a person will read the result as it is printed."""
    return output.path is None and output.format is None and sys.stdout.isatty()


def format_of(output: Output) -> str:
    """csv, json, jsonl or parquet."""
    return output.format or _FORMATS.get(output.path.suffix.lower() if output.path else "", "csv")


def number_format(output: Output) -> Callable[[float], str]:
    """Return how to spell a result: every digit for a program, and enough of them for a person."""
    return rounded if to_terminal(output) else repr


def rounded(number: float) -> str:
    """Spell a number with at least three significant digits.

    >>> [rounded(number) for number in (0.0, 0.5, 0.01234, 12.3456, 215000.4, 3e-9)]
    ['0.000', '0.500', '0.0123', '12.35', '215,000', '3e-09']
    """
    size = abs(number)
    if size >= 1e15 or 0 < size < 1e-4:
        return f"{number:.3g}"
    if 0 < size < 0.9995:
        return f"{number:#.3g}"
    return f"{number:,.{max(0, 4 - len(str(int(size))))}f}"


def write_result(columns: Sequence[Column], n_rows: int, output: Output) -> None:
    """Show the first rows of a result in a terminal, or write them all."""
    write_blocks([(columns, n_rows)], output)


def write_blocks(blocks: Iterable[tuple[Sequence[Column], int]], output: Output) -> None:
    """The same for a result that comes in one or more blocks, each of columns and their number of rows."""
    others = iter(blocks)
    columns, n_rows = next(others)
    columns, form = without_clashes(columns), format_of(output)
    if to_terminal(output):
        _show(columns, n_rows, has_more=next(others, None) is not None)
        return
    step = max(1, min(ROWS_AT_A_TIME, CELLS_AT_A_TIME // len(columns)))
    runs = (
        (own, slice(start, min(start + step, length)))
        for own, length in chain([(columns, n_rows)], others)
        for start in range(0, length, step)
    )
    if form == "parquet" and output.path:
        from nearkin.cli.parquet_output import write_parquet

        write_parquet(columns, runs, output.path)
        return
    names = [column.name for column in columns]
    with opened(output.path) as stream:
        stream.writelines(csv_text(names, runs) if form == "csv" else json_text(names, runs, form == "jsonl"))


def _show(columns: Sequence[Column], n_rows: int, has_more: bool) -> None:
    from nearkin.cli.terminal import show

    shown = min(n_rows, TERMINAL_ROWS)
    cells = zip(*(column.cells(slice(0, shown)) for column in columns), strict=True)
    show([[column.name for column in columns], *cells])
    if has_more or n_rows > shown:
        total = "" if has_more else f" of {n_rows:,}"
        note(f"These are the first {shown}{total} rows. Use -o FILE or a pipe for them all.")
