"""The schema: kinds and levels fixed by the training rows, and the matrix that they make of any table."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.compiled.threads import cached_property, current_job, each_in_threads
from nearkin.tables.callers import depth_of_caller
from nearkin.tables.inputs import as_table
from nearkin.tables.kinds import LEFT_OUT, Kind, Kinds
from nearkin.tables.names import Name, listing, locate, match_names, suggestion
from nearkin.tables.specs import ColumnSpec
from nearkin.tables.table import Table

_TILE_ROWS, _TILE_COLUMNS = 4096, 16
"""Columns become rows a tile at a time: wide enough to fill cache lines, small enough to stay cached."""
_TASK_ROWS = 8 * _TILE_ROWS


class IgnoredColumnWarning(UserWarning):
    """Columns were left out of the distance because they look like identifiers, or cannot be read."""


@dataclass(frozen=True)
class Schema:
    """The kinds, levels and origins of a training table's columns. Queries never change them.

    >>> schema = Schema.fit({"age": [30, 40], "colour": ["red", "blue"]})
    >>> schema.kinds
    {'age': 'numeric', 'colour': 'binary'}
    >>> schema.encode({"colour": ["red", "blue", None], "age": [35, None, 20]})
    array([[35.,  1.],
           [nan,  0.],
           [20., nan]])
    """

    columns: tuple[ColumnSpec, ...]
    named: bool

    @classmethod
    def fit(cls, table: Any, kinds: Kinds | None = None) -> Schema:
        """The schema of a table, or of anything that `as_table` takes.

        Warns once, with `IgnoredColumnWarning`, of the columns that inference leaves out. A table
        with no rows, or with no column left to compare, is a ValueError.
        """
        table = as_table(table).with_kinds(kinds)
        if 0 in table.shape:
            raise ValueError(f"The table has no {'columns' if len(table) else 'rows'} to compare.")
        schema = cls.of_table(table)
        guessed = [
            spec for at, spec in enumerate(schema.columns) if spec.reason and not table.profile(at).declared
        ]
        if not schema.used:
            raise ValueError(
                f"No column is left to compare: {_reasons(list(schema.columns))}. "
                f"To use one, declare its kind, as in kinds={{{table.names[0]!r}: 'nominal'}}."
            )
        if guessed:
            warnings.warn(
                f"Left out of the distance: {_reasons(guessed)}. Declare a kind to use a column, or to leave "
                f"it out quietly, as in kinds={{{guessed[0].name!r}: 'ignore'}}.",
                IgnoredColumnWarning,
                stacklevel=depth_of_caller(),
            )
        return schema

    def without_text(self, user: str, remedy: str) -> Schema:
        """For a `user` that cannot read text. It warns, or raises if no column would be left."""
        names = [self.used[at].name for at in self.text_columns]
        problem = f"{user} cannot judge the text in {listing(names)}"
        if len(names) == len(self.used):
            raise ValueError(f"No column is left to compare: {problem}. {remedy}.")
        warnings.warn(
            f"Left out: {problem}. {remedy}, or leave it out quietly with kinds={{{names[0]!r}: 'ignore'}}.",
            IgnoredColumnWarning,
            stacklevel=depth_of_caller(),
        )
        columns = (
            replace(spec, kind="ignore", reason="free text") if spec.kind == "text" else spec
            for spec in self.columns
        )
        return Schema(tuple(columns), self.named)

    @classmethod
    def of_table(cls, table: Table) -> Schema:
        """As `fit`, with no check and no warning."""
        specs = (
            ColumnSpec(name, "numeric", is_number=True, scale="number")
            if is_measured
            else ColumnSpec.fit(name, table.profile(at))
            for at, (name, is_measured) in enumerate(zip(table.names, table.surely_measured(), strict=True))
        )
        return cls(tuple(specs), table.named)

    @cached_property
    def used(self) -> tuple[ColumnSpec, ...]:
        """The columns that distances are made of, in the order of `encode`'s result."""
        return tuple(spec for spec in self.columns if spec.kind not in LEFT_OUT)

    @cached_property
    def text_columns(self) -> list[int]:
        """The positions of the text columns among those in use."""
        return [at for at, spec in enumerate(self.used) if spec.kind == "text"]

    @cached_property
    def names(self) -> tuple[Name, ...]:
        return tuple(spec.name for spec in self.columns)

    @property
    def kinds(self) -> dict[Name, Kind]:
        return {spec.name: spec.kind for spec in self.columns}

    @property
    def ignored(self) -> dict[Name, str]:
        """The columns that distances leave out, each with the reason."""
        return {spec.name: spec.reason for spec in self.columns if spec.kind in LEFT_OUT}

    def resolve(self, name_or_position: Name) -> Name:
        """The name of the column meant by a typed name or, if no column has that name, a position."""
        return self.names[locate(name_or_position, self.names, by_position=True)]

    def encode(self, table: Any) -> NDArray[np.float64]:
        """A fresh C-ordered matrix with a row for each of the table's and a column for each of `used`.

        Gaps are NaN and numbers stay as they are. Dates (in seconds) and integers beyond 2**53 are
        offsets from an origin fixed at fit. A category is its position among the levels; an unseen one
        is a negative hash of its value, and so is any text. Asymmetric columns are 0 or 1.

        Columns are matched by name if both sides have names, and otherwise by position.
        """
        table = as_table(table)
        if table.shape == (0, 0):
            return np.empty((0, len(self.used)))
        sources = self._sources(table)
        if (block := self._own_numbers(table, sources)) is not None:
            return np.array(block, np.float64, order="C")

        def cells_of(pair: tuple[ColumnSpec, int]) -> NDArray[Any]:
            spec, at = pair
            return spec.encode(table.column(at, spec.spelling if spec.scale else None))

        matrix = np.empty((len(table), len(self.used)))
        for left in range(0, len(sources), _TILE_COLUMNS):
            stripe = slice(left, left + _TILE_COLUMNS)
            pairs = zip(self.used[stripe], sources[stripe], strict=True)
            encoded = each_in_threads(cells_of, pairs, len(table))
            copy = partial(_copy_across, encoded, matrix[:, stripe])
            current_job().run_slices(copy, len(table), _TASK_ROWS)
        return matrix

    def numbers(self, table: Table) -> NDArray[np.float64]:
        """As `encode`, in any order of memory. It may be the table's own, and must not be written to."""
        is_float64 = table.block is not None and table.block.dtype == np.float64 and table.block.size
        block = self._own_numbers(table, self._sources(table)) if is_float64 else None
        return self.encode(table) if block is None else block

    def _own_numbers(self, table: Table, sources: list[int]) -> NDArray[Any] | None:
        """The used columns of a table that came as one block, if encoding would leave them as they are."""
        if table.block is None or not self._keeps_numbers:
            return None
        return table.block if sources == list(range(len(table.names))) else table.block[:, sources]

    @cached_property
    def _keeps_numbers(self) -> bool:
        return all(spec.keeps_numbers for spec in self.used)

    def texts(self, table: Table, column: int) -> list[str]:
        """The cells of the used column at a position, with "" for a gap."""
        return table.column(self._sources(table)[column]).labels() if len(table) else []

    def sources(self, table: Table) -> list[Name]:
        """What `table` calls each used column."""
        return [table.names[at] for at in self._sources(table)]

    def values(self, table: Table, rows: NDArray[Any]) -> NDArray[Any]:
        """Some rows' own values as objects, in all the training columns. Gaps and absent columns are None."""
        values = np.full((len(rows), len(self.columns)), None)
        for cells, spec, at in zip(values.T, self.columns, self._matches(table), strict=True):
            if at is not None:
                column = table.column(at, spec.spelling if spec.scale else None).take(rows)
                if column.is_nested:
                    cells[:] = column.values
                else:
                    column = spec.quantities(column) if spec.scale else column
                    if column.codes is not None and len(column.values) > len(rows):
                        column = column.compact()
                    if column.codes is None:
                        cells[:] = [value if value == value else None for value in column.objects()]
                    else:
                        cells[:] = column.spread(np.fromiter(column.objects(), object), None)
        return values

    def _matches(self, table: Table) -> list[int | None]:
        """The position in `table` of each training column, if it is there."""
        if self.named and table.named:
            return match_names(self.names, table.names)
        if len(table.names) == len(self.columns):
            return list(range(len(self.columns)))
        if len(table.names) == len(self.used) == len(self.text_columns) == 1:  # bare texts
            return [0 if spec.kind == "text" else None for spec in self.columns]
        raise ValueError(
            f"The rows have {len(table.names)} columns, but the training rows have {len(self.columns)}. "
            "Without names on both sides, give the same columns in the same order."
            + " A flat list of strings is one column: for one row, pass [row]."
            * (table.names == ("text",))
        )

    def _sources(self, table: Table) -> list[int]:
        """The position in `table` of each used column."""
        if table.names == self.names and len(self.used) == len(self.names):
            return list(range(len(self.names)))
        found = self._matches(table)
        pairs = [
            (spec, at) for spec, at in zip(self.columns, found, strict=True) if spec.kind not in LEFT_OUT
        ]
        if missing := [spec.name for spec, at in pairs if at is None]:
            spare = [name for at, name in enumerate(table.names) if at not in found]
            hint = f" {suggestion(missing[0], spare, 'unmatched columns')}" if spare else ""
            raise ValueError(
                f"The rows lack the training column{'s' * (len(missing) > 1)} {listing(missing)}. "
                f"Add what is missing, with empty cells if the values are unknown.{hint}"
            )
        return [at for _, at in pairs if at is not None]


def _copy_across(columns: list[NDArray[Any]], matrix: NDArray[Any], part: slice) -> None:
    for top in range(len(matrix))[part][::_TILE_ROWS]:
        rows = slice(top, top + _TILE_ROWS)
        matrix[rows] = np.array([column[rows] for column in columns], np.float64).T


def _reasons(specs: list[ColumnSpec], limit: int = 8) -> str:
    shown = "; ".join(f"{spec.name!r} ({spec.reason})" for spec in specs[:limit])
    return shown + (f" and {len(specs) - limit} more" if len(specs) > limit else "")
