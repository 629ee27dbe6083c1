"""JSON Lines, or a JSON array of records, as a grid."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from nearkin.tables.grids import Grid, Request, typed_grid
from nearkin.tables.limits import MAX_SPARSE_CELLS, check_width
from nearkin.tables.names import check_unique, quoted

JSON_OPENING = re.compile(rb'\s*((//|#|```).*\n\s*)?((\[\s*)?\{\s*("[^"]*"\s*:|\})|\[\s*(\[|\]\s*$))')
"""A comment or a code fence above the records is no JSON, but is best reported as a fault in JSON."""

_NEXT_VALUE = re.compile(r"[^\s,\ufeff]")
_NESTED = {dict, list}


def read_json(data: bytes, request: Request) -> Grid:
    """A column for each key of any record. Nested objects give names such as `address.city`."""
    try:
        records = [
            record if _NESTED.isdisjoint(map(type, record.values())) else _unique(list(_leaves(record, "")))
            for record in _records(list(_values(data.decode())))
        ]
    except json.JSONDecodeError as error:
        raise ValueError(
            f"Line {error.lineno} is not valid JSON at character {error.colno}: {error.msg.lower()}."
        ) from None
    except RecursionError:
        raise ValueError("Its JSON is nested too deeply to be a table.") from None
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    if not keys:
        raise ValueError("It is empty.")
    check_width(len(keys))
    if len(keys) * len(records) > max(MAX_SPARSE_CELLS, 10 * sum(map(len, records))):
        raise ValueError(
            f"Its {len(records):,} records share few of their {len(keys):,} keys, and the limit for so "
            f"empty a table is {MAX_SPARSE_CELLS:,} cells. Keep only the keys that most records have."
        )
    columns = [[record.get(key) for record in records] for key in keys]
    return typed_grid([key.strip() for key in keys], columns, request)


def _values(text: str) -> Iterator[Any]:
    """The JSON values that follow each other in a text, on one line each or on several."""
    decoder, end = json.JSONDecoder(object_pairs_hook=_unique), 0
    while start := _NEXT_VALUE.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        yield value


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        check_unique([key for key, _ in pairs])
    return record


def _records(values: list[Any]) -> list[dict[str, Any]]:
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    elif len(values) == 1:
        parts = list(values[0].values())
        tables = [part for part in parts if part and isinstance(part, list) and isinstance(part[0], dict)]
        if len(parts) == len(tables) == 1:
            values = tables[0]
        elif tables or (parts and _NESTED.issuperset(map(type, parts))):
            raise ValueError(
                "It holds one JSON object, with the data nested inside. Save it as an array with an object "
                "for each row, as pandas does with orient='records'."
            )
    for row, value in enumerate(values):
        if not isinstance(value, dict):
            raise ValueError(
                f"Row {row} is {quoted(value)}. Give each row as a JSON object with named cells."
            )
    return values


def _leaves(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value
