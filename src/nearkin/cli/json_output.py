"""A result as JSON: an array of objects, or one object on each line."""

import json
from collections.abc import Iterator, Sequence

from nearkin.cli.columns import Column

# JSON has no infinity, so it goes as text.
_NOT_NUMBERS = {"": "null", "inf": '"inf"', "-inf": '"-inf"'}


def json_text(columns: Sequence[Column], spans: Sequence[slice], as_lines: bool) -> Iterator[str]:
    """Yield the objects of each run of rows. An empty cell is null."""
    between = "\n" if as_lines else ",\n"
    yield "" if as_lines else "[\n"
    for span in spans:
        rows = zip(*(_members(column, span) for column in columns), strict=True)
        text = between.join("{" + ", ".join(members) + "}" for members in rows)
        yield text + ("\n" if span is spans[-1] else between)
    yield "" if as_lines else "]\n"


def _members(column: Column, span: slice) -> list[str]:
    # All but ASCII is escaped, so no control code reaches a terminal.
    key, cells = f"{json.dumps(column.name)}: ", column.cells(span)
    if column.holds_numbers:
        return [key + _NOT_NUMBERS.get(cell, cell) for cell in cells]
    return [key + json.dumps(cell or None) for cell in cells]
