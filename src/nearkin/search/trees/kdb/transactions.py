"""The file's pages at one moment, and one change to them.

A page of the tree never changes: its successor has a new number. So a page that was read once holds good
through any commit, by any process.
"""

import json
import operator
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any, Literal, TypeAlias

from nearkin.compiled.tiles import Array
from nearkin.saving.container import damaged
from nearkin.search.trees.kdb.checksums import checksums
from nearkin.search.trees.kdb.database import Connection, explaining
from nearkin.search.trees.kdb.pages import LEVELS, Shape

Table: TypeAlias = Literal["tree", "ledger"]

_HEAD, _MEASURE = range(2)


@dataclass
class Head:
    """Where the tree starts. Every commit writes it."""

    columns: int
    fanout: int
    importance: list[float]  # of a step along each column
    settings: dict[str, Any]
    identity: str = ""  # tells a tree from one that replaces it, whose pages have the same numbers
    root: int | None = None
    high: list[float] = field(default_factory=list)  # each column's greatest key
    rows: int = 0
    issued: int = 0
    serial: int = 0  # of the next page


class Snapshot:
    """Begins a transaction, and reads in it. Threads may share it."""

    _BEGIN = "BEGIN"

    def __init__(self, connection: Connection, path: Path, head: Head | None = None) -> None:
        self._connection, self.path, self.is_over = connection, path, False
        self._ask(self._BEGIN)
        self.head = head or Head(**json.loads(self._note(_HEAD)))
        self.shape = Shape(self.head.columns, self.head.fanout)

    def _ask(self, statement: str, *values: Any) -> list[Any]:
        with self._connection.lock, explaining(self.path):
            if self.is_over:  # a thread of an interrupted search may still be at work
                raise ValueError("This view of the index has ended.")
            return self._connection.execute(statement, values).fetchall()

    def read_present(self, table: Table, numbers: list[int]) -> tuple[list[int], bytes]:
        """Those of the pages that the table has, in order: their numbers, and their bytes end to end."""
        wanted = "number IN (SELECT value FROM json_each(?)) ORDER BY number"
        rows = self._ask(
            f"SELECT number, checksum, CAST(data AS BLOB) FROM {table} WHERE {wanted}", str(numbers)
        )
        present, saved, pages = map(list, zip(*rows, strict=True)) if rows else ([], [], [])
        size = self.shape.page_bytes
        data = b"".join([page if page and len(page) == size else bytes(size) for page in pages])
        if (found := checksums(data, present)) != saved:
            number = next(compress(present, map(operator.ne, found, saved)))
            raise self.damaged(f"page {number} of its {table} fails its checksum")
        return present, data

    def read(self, table: Table, numbers: list[int]) -> bytes:
        present, data = self.read_present(table, numbers)
        if len(present) < len(numbers):
            raise self.damaged(f"page {min(set(numbers) - set(present))} of its {table} is missing")
        return data

    def count(self, table: Table) -> int:
        return int(self._ask(f"SELECT count(*) FROM {table}")[0][0])

    def measure(self) -> bytes:
        return self._note(_MEASURE)

    def _note(self, number: int) -> bytes:
        for checksum, data in self._ask("SELECT checksum, data FROM notes WHERE number = ?", number):
            if isinstance(data, bytes) and zlib.crc32(data) == checksum:
                return data
        raise self.damaged(f"its {'head' if number == _HEAD else 'measure'} fails its checksum")

    def copy_to(self, target: Connection) -> None:
        """Replace all that another database holds, in one commit."""
        self._connection.copy_to(target)

    def damaged(self, reason: str) -> ValueError:
        return damaged(repr(str(self.path)), reason)


class Change(Snapshot):
    """Writes too."""

    _BEGIN = "BEGIN IMMEDIATE"

    def write(self, table: Table, numbers: Sequence[int], pages: Array) -> None:
        rows = zip(numbers, checksums(pages, list(numbers)), pages, strict=True)
        with self._connection.lock, explaining(self.path):
            self._connection.executemany(f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?)", rows)

    def free(self, table: Table, number: int) -> None:
        self._ask(f"DELETE FROM {table} WHERE number = ?", number)

    def append(self, pages: Array, level: int) -> range:
        """Add pages to the tree, and return their numbers."""
        first, self.head.serial = self.head.serial, self.head.serial + len(pages)
        numbers = range(first * LEVELS + level, self.head.serial * LEVELS, LEVELS)
        self.write("tree", numbers, pages)
        return numbers

    def take(self, number: int) -> bytes:
        """Read a page of the tree, and free it."""
        data = self.read("tree", [number])
        self.free("tree", number)
        return data

    def write_measure(self, data: bytes) -> None:
        self._write_note(_MEASURE, data)

    def commit(self) -> None:
        self._write_note(_HEAD, json.dumps(vars(self.head), default=int).encode())
        self._ask("COMMIT")

    def _write_note(self, number: int, data: bytes) -> None:
        self._ask("INSERT OR REPLACE INTO notes VALUES (?, ?, ?)", number, zlib.crc32(data), data)
