"""JSON Lines, or a JSON array of records, as a grid."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from nearkin.tables.grids import Grid, Request, typed_grid
from nearkin.tables.limits import MAX_SPARSE_CELLS, check_width
from nearkin.tables.names import check_unique, quoted

JSON_OPENING = re.compile(rb'\s*((//|#|```).*\n\s*)?((\[\s*)?\{\s*("[^"]*"\s*:|\})|\[\s*(\[|\]\s*$))')
"""A comment or a code fence above the records is no JSON, but is best reported as a fault in JSON."""

_NEXT_VALUE = re.compile(r"[^\s,\ufeff]")
_FIRST_RECORD = re.compile(r"[\s\[]*(?=\{)")
_BATCH = 256
_FIRST_LINES = re.compile(rb"(?:\{.*\}\r?\n){%d}" % _BATCH)
_WORTH_ARROW = 2**20
"""Fewer bytes are parsed sooner than Arrow is imported."""
_NESTED = {dict, list}


def read_json(data: bytes, request: Request) -> Grid:
    """A column for each key of any record. Nested objects give names such as `address.city`."""
    if len(data) >= _WORTH_ARROW and (grid := _of_lines_alike(data, request)):
        return grid
    try:
        columns = _columns(_records(_values(data.decode())))
    except json.JSONDecodeError as error:
        raise ValueError(
            f"Line {error.lineno} is not valid JSON at character {error.colno}: {error.msg.lower()}."
        ) from None
    except RecursionError:
        raise ValueError("Its JSON is nested too deeply to be a table.") from None
    if not columns:
        raise ValueError("It is empty.")
    return typed_grid([key.strip() for key in columns], list(columns.values()), request)


def _of_lines_alike(data: bytes, request: Request) -> Grid | None:
    """The grid, if all the lines are like the first few. Any fault is left for the general way to name."""
    from nearkin.tables.json_lines import read_alike

    try:
        head = _columns(_records(_values(lines[0].decode()))) if (lines := _FIRST_LINES.match(data)) else {}
    except (ValueError, RecursionError):
        return None
    if not head:
        return None
    names = [key.strip() for key in head]
    cells = read_alike(data, head, request.wants(names, len(names)))
    return typed_grid(names, cells, request) if cells else None


def _columns(records: Iterator[dict[str, Any]]) -> dict[str, list[Any]]:
    """Each key's values. Records are taken a batch at a time, since each holds its own copy of the keys."""
    columns: dict[str, list[Any]] = {}
    length = filled = 0
    while batch := list(islice(records, _BATCH)):
        keys = dict.fromkeys(chain(columns, *batch))
        filled += sum(map(len, batch))
        check_width(len(keys))
        if len(keys) * (length + len(batch)) > max(MAX_SPARSE_CELLS, 10 * filled):
            raise ValueError(
                f"Its records share few of their keys ({len(keys):,} so far), and the limit for so empty a "
                f"table is {MAX_SPARSE_CELLS:,} cells. Keep only the keys that most records have."
            )
        for key in keys:
            if key not in columns:
                columns[key] = [None] * length
            columns[key] += [record.get(key) for record in batch]
        length += len(batch)
    return columns


def _values(text: str) -> Iterator[Any]:
    """The JSON values that follow each other in a text, on one line each or on several."""
    decoder, end = json.JSONDecoder(), 0
    while start := _NEXT_VALUE.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        yield value
    # Two columns of one name show in the first record. Checking all would double the time.
    if first := _FIRST_RECORD.match(text):
        json.JSONDecoder(object_pairs_hook=_unique).raw_decode(text, first.end())


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        check_unique([key for key, _ in pairs])
    return record


def _records(values: Iterator[Any]) -> Iterator[dict[str, Any]]:
    """Each row as a dict with nothing nested."""
    first = list(islice(values, 2))
    for row, value in enumerate(_unwrap(first[0]) if len(first) == 1 else chain(first, values)):
        if not isinstance(value, dict):
            raise ValueError(
                f"Row {row} is {quoted(value)}. Give each row as a JSON object with named cells."
            )
        yield value if _NESTED.isdisjoint(map(type, value.values())) else _unique(list(_leaves(value, "")))


def _unwrap(value: Any) -> list[Any]:
    """The rows in a file's only value: an array, an array under the only key, or one record."""
    if isinstance(value, list):
        return value
    parts = list(value.values())
    tables = [part for part in parts if part and isinstance(part, list) and isinstance(part[0], dict)]
    if len(parts) == len(tables) == 1:
        return tables[0]
    if tables or (parts and _NESTED.issuperset(map(type, parts))):
        raise ValueError(
            "It holds one JSON object, with the data nested inside. Save it as an array with an object "
            "for each row, as pandas does with orient='records'."
        )
    return [value]


def _leaves(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value
