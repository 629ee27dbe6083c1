"""Rows of any form, with their cells checked and their ids coded."""

import datetime as dt
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.learning.recommending.ids import Ids
from nearkin.learning.recommending.ratings import LONG_AGO, Ratings
from nearkin.learning.recommending.roles import Columns
from nearkin.tables import Table, as_table, is_sparse
from nearkin.tables.cells import factorize
from nearkin.tables.columns import Column, object_array
from nearkin.tables.conversion import presence
from nearkin.tables.names import Name, quoted

_LARGEST = 1e100  # squares of ratings must not overflow
_RECAST = (bytes, dt.date, dt.time, Decimal)  # a table holds these as other types


class Rows:
    """A table, and the data that it was made from, whose ids are to come back as they went in."""

    def __init__(self, data: Any) -> None:
        self._data = data
        if is_sparse(data):
            if data.ndim != 2:
                raise ValueError("A sparse matrix needs a row for each user and a column for each item.")
            cells = data.tocoo()
            held = slice(None) if cells.data.all() else cells.data != 0
            data = {"user": cells.row[held], "item": cells.col[held], "value": cells.data[held]}
        self.table: Table = as_table(data)

    @property
    def is_matrix(self) -> bool:
        return is_sparse(self._data)

    def ratings(self, columns: Columns) -> Ratings:
        """The rows as they come, repeats and all."""
        (user_ids, users), (item_ids, items) = self.ids(columns.user), self.ids(columns.item)
        values = np.ones(len(users)) if columns.rating is None else self._values(columns.rating)
        times = None if columns.time is None else self._times(columns.time)
        return Ratings(user_ids, item_ids, users, items, values, times)

    def ids(self, name: Name) -> tuple[Ids, Array]:
        """The distinct ids of a column, and each row's position among them."""
        column = self.table.column(self.table.names.index(name))
        if column.is_nested:
            raise TypeError(f"Column {name!r} holds lists or the like. Give each user and item a row.")
        gaps = column.gaps()
        if gaps.any():
            raise ValueError(
                f"Row {gaps.argmax()} has nothing in column {name!r} ({gaps.sum():,} in all). Fill in or "
                "remove such rows."
            )
        cells = self._own_cells(name) if len(column) else None
        if cells is not None:
            distinct, codes = factorize(cells)
            column = Column(object_array(distinct), codes)
        return Ids.coding(column)

    def _own_cells(self, name: Name) -> list[Any] | None:
        """The column's cells as they were given, if the table has changed their type."""
        data = self._data
        if isinstance(data, Table | np.ndarray) or self.is_matrix:
            return None
        if isinstance(data, Sequence):
            key = name if isinstance(data[0], Mapping) else self.table.names.index(name)
            return [row[key] for row in data] if isinstance(data[0][key], _RECAST) else None
        if not hasattr(data, "columns") and not isinstance(data, Mapping):
            return None
        cells = data[name]
        as_list = getattr(type(cells), "to_pylist", list)  # Arrow's cells are not Python's own
        return as_list(cells) if isinstance(as_list(cells[:1])[0], _RECAST) else None

    def _values(self, name: Name) -> Array:
        cells = self._typed(name)
        if cells.dtype.kind == "O":
            try:
                return presence(self.table.column(self.table.names.index(name)), name)
            except ValueError:
                cells = self.table.with_kinds({name: "numeric"})[name]
        if cells.dtype.kind in "Mm":
            raise ValueError(
                f"Column {name!r} holds times, not ratings. Pass time={name!r}, or rating=False."
            )
        values = np.asarray(cells, np.float64)
        if (is_huge := (values > _LARGEST) | (values < -_LARGEST)).any():
            raise ValueError(f"Row {is_huge.argmax()} of {name!r} is {values[is_huge][0]}. Correct the cell.")
        return values

    def _times(self, name: Name) -> Array:
        cells = self._typed(name)
        if cells.dtype.kind == "O":
            raise ValueError(
                f"Column {name!r} holds {quoted(cells[0])}, which is no date or number. Correct it, or pass "
                "time=False."
            )
        if cells.dtype.kind in "Mm":
            since = cells - np.datetime64(0, "s") if cells.dtype.kind == "M" else cells
            cells = since / np.timedelta64(1, "s")
        times = np.fmax(cells, LONG_AGO, dtype=np.float64)
        return np.minimum(times, -LONG_AGO, out=times)

    def _typed(self, name: Name) -> Array:
        column = self.table.column(self.table.names.index(name))
        return column.cells() if column.holds_numbers and column.codes is None else self.table[name]
