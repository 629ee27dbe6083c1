"""A result as JSON: an array of objects, or one object on each line."""

import json
from collections.abc import Iterable, Iterator, Sequence

from nearkin.cli.columns import Column, Run

# JSON has no infinity, so it goes as text.
_NOT_NUMBERS = {"": "null", "inf": '"inf"', "-inf": '"-inf"'}


def json_text(names: Sequence[str], runs: Iterable[Run], as_lines: bool) -> Iterator[str]:
    """Yield the objects of each run of rows. An empty cell is null."""
    between, before = "\n" if as_lines else ",\n", ""
    yield "" if as_lines else "[\n"
    for columns, span in runs:
        rows = zip(*(_members(*each, span) for each in zip(names, columns, strict=True)), strict=True)
        yield before + between.join("{" + ", ".join(members) + "}" for members in rows)
        before = between
    yield "\n" * bool(before) + ("" if as_lines else "]\n")


def _members(name: str, column: Column, span: slice) -> list[str]:
    # All but ASCII is escaped, so no control code reaches a terminal.
    key, cells = f"{json.dumps(name)}: ", column.cells(span)
    if column.holds_numbers:
        return [key + _NOT_NUMBERS.get(cell, cell) for cell in cells]
    return [key + json.dumps(cell or None) for cell in cells]
