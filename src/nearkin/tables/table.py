"""The table: the user's values, and each column's kind."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from types import EllipsisType
from typing import Any, TypeVar, overload

import numpy as np

from nearkin.compiled.threads import current_job
from nearkin.phrases import counted
from nearkin.tables.columns import Array, Column, Spelling
from nearkin.tables.conversion import declare
from nearkin.tables.inference import Profile, infer, surely_numeric
from nearkin.tables.kinds import LEFT_OUT, Kind, Kinds, declarations
from nearkin.tables.names import Name, check_unique, locate

Verdict = Profile | ValueError | TypeError
"""A column's profile, or the reason why it has none until its kind is declared."""

Value = TypeVar("Value")

_SHOWN_COLUMNS, _SHOWN_ROWS, _SHOWN_WIDTH = 30, 3, 60
_LEAST_ROWS_TO_SHARE = 50_000


class Table:
    """Immutable rows and columns, each column of a known kind. Made by `read_table` and `as_table`.

    Kinds are inferred when they are first asked for, so a table that serves only as a query never
    pays for them. Rows count from 0.

    >>> from nearkin.tables import as_table
    >>> table = as_table({"age": [31, None, 47], "zip": ["02134", "10001", "02134"], "size": list("SLM")})
    >>> table.with_kinds({"size": ["S", "M", "L"]})
    Table of 3 rows and 3 columns
      age   numeric  31, , 47
      zip   binary   02134, 10001, 02134
      size  ordered  S, L, M
    >>> table["age"]
    array([31., nan, 47.])
    """

    __slots__ = ("_apart", "_block", "_length", "_named", "_names", "_verdicts")

    def __init__(
        self,
        names: Iterable[Name],
        columns: Iterable[Column],
        length: int,
        *,
        named: bool = True,
        verdicts: Iterable[Verdict | None] | None = None,
    ) -> None:
        self._names, self._apart = tuple(names), tuple(columns)
        self._length, self._named = length, named
        self._verdicts: list[Verdict | None] = list(verdicts or [None] * len(self._names))
        self._block: Array | None = None
        check_unique(self._names)

    @classmethod
    def of_numbers(cls, names: Iterable[Name], numbers: Array, *, named: bool, copy: bool) -> Table:
        """A table of a 2-D array of numbers, taken whole, which is far quicker than column by column."""
        block = np.array(numbers) if copy else numbers.view()
        table = cls(names, (), len(block), named=named)
        table._block = block
        return table

    @property
    def _columns(self) -> tuple[Column, ...]:
        """A block is taken apart only when a column is wanted, which a search of it never does."""
        if self._block is not None and not self._apart:
            self._apart = tuple(map(Column, self._block.T))
        return self._apart

    def __reduce__(self) -> tuple[Any, ...]:
        # Without the block, which would be stored a second time beside its columns.
        return partial(Table, named=self._named, verdicts=self._verdicts), (
            self._names,
            self._columns,
            len(self),
        )

    @property
    def names(self) -> tuple[Name, ...]:
        """The columns' names: 0, 1, 2... if the input had none."""
        return self._names

    @property
    def named(self) -> bool:
        """Whether the input named its columns."""
        return self._named

    @property
    def shape(self) -> tuple[int, int]:
        return self._length, len(self._names)

    @property
    def kinds(self) -> dict[Name, Kind]:
        """Each column's kind, declared or inferred."""
        return {name: self.profile(at).kind for at, name in enumerate(self._names)}

    @property
    def ignored(self) -> dict[Name, str]:
        """The columns that distances leave out, each with the reason."""
        profiles = {name: self.profile(at) for at, name in enumerate(self._names)}
        return {name: profile.reason for name, profile in profiles.items() if profile.kind in LEFT_OUT}

    @property
    def undeclared_strings(self) -> list[Name]:
        """The columns with no declared kind that a program gave as strings. In a file, every cell is one."""
        return [
            name
            for name, column, verdict in zip(self._names, self._columns, self._verdicts, strict=True)
            if column.holds_objects
            and not (column.is_nested or column.spelling.any_case or getattr(verdict, "declared", False))
            and any(isinstance(value, str) for value in column.values)
        ]

    def __len__(self) -> int:
        return self._length

    def __contains__(self, name: Name) -> bool:
        return name in self._names

    __iter__ = None  # Neither rows nor names are the obvious thing to yield.

    @overload
    def __getitem__(self, key: str | int) -> Array: ...

    @overload
    def __getitem__(self, key: slice | Array | tuple[Any, EllipsisType]) -> Table: ...

    def __getitem__(self, key: Any) -> Any:
        """A column's values, read-only: numbers, bools, datetime64, or objects with None for gaps.

        A slice or an array gives those rows as `take` does, which is how scikit-learn splits a table.
        """
        if isinstance(key, tuple) and len(key) == 2 and key[1] is ...:
            return self.take(key[0])
        if isinstance(key, slice | np.ndarray):
            return self.take(key)
        return self.profile(locate(key, self._names)).column.cells()

    def labels(self, name: Name, rows: Any = None) -> list[str]:
        """A column's cells as text for display, in all rows or the given ones. A gap is ""."""
        column = self._columns[locate(name, self._names)]
        return (column if rows is None else column.take(self._positions(rows))).labels()

    def resolve(self, name: Name, by_position: bool = False) -> Name:
        """The column that a typed name means, forgiving letter case, spaces and underscores."""
        return self._names[locate(name, self._names, by_position=by_position)]

    def with_kinds(self, kinds: Kinds | None) -> Table:
        """This table with some kinds declared. A list of levels declares an ordered column."""
        declared = declarations(kinds, self._names)
        if not declared:
            return self
        verdicts = list(self._verdicts)
        for at, declaration in declared.items():
            known = verdicts[at]
            if declaration.kind == "ordered" and not declaration.order and isinstance(known, Profile):
                declaration = declaration._replace(order=known.order)
            verdicts[at] = declare(self._columns[at], self._names[at], declaration)
        return Table(self._names, self._columns, self._length, named=self._named, verdicts=verdicts)

    def take(self, rows: Any) -> Table:
        """The given rows (positions, a slice or a mask), with the kinds of the whole table."""
        rows = self._positions(rows)
        columns = [column.take(rows) for column in self._columns]
        verdicts = list(map(self._verdict, range(len(columns))))
        for at, verdict in enumerate(verdicts):
            if isinstance(verdict, Profile):
                unchanged = verdict.column is self._columns[at]
                verdicts[at] = verdict._replace(
                    column=columns[at] if unchanged else verdict.column.take(rows)
                )
        return Table(self._names, columns, len(rows), named=self._named, verdicts=verdicts)

    def select(self, names: Name | Iterable[Name]) -> Table:
        """The given columns, in the given order."""
        return self._keep(self._locate_all(names))

    def drop(self, names: Name | Iterable[Name]) -> Table:
        """All but the given columns. The others keep their names, even in an unnamed table."""
        dropped = set(self._locate_all(names))
        return self._keep([at for at in range(len(self._names)) if at not in dropped])

    @property
    def block(self) -> Array | None:
        """All the columns as one 2-D array of numbers, if they came as one. For use within this layer."""
        return self._block

    def surely_measured(self) -> list[bool]:
        """Which columns a glance shows to be plain numeric floats. For use within this layer."""
        if self._block is None or self._block.dtype.kind != "f":
            return [False] * len(self._names)
        return surely_numeric(self._block, self._names)

    def column(self, at: int, parsed_as: Spelling | None = None) -> Column:
        """The column at a position, as it came in. For use within this layer.

        If its text has already been parsed with the spelling `parsed_as`, the result is given instead.
        """
        column, known = self._columns[at], self._verdicts[at]
        if column.holds_objects and isinstance(known, Profile) and known.column.spelling == parsed_as:
            return known.column
        return column

    def profile(self, at: int) -> Profile:
        """The kind and typed values of the column at a position. For use within this layer."""
        verdict = self._verdict(at)
        if isinstance(verdict, Exception):
            raise type(verdict)(*verdict.args)
        return verdict

    def __repr__(self) -> str:
        lines = [f"Table of {counted(self._length, 'row')} and {counted(len(self._names), 'column')}"]
        names = [printable(str(name)) for name in self._names[:_SHOWN_COLUMNS]]
        kinds = [
            v.kind if isinstance(v, Profile) else "unclear" for v in map(self._verdict, range(len(names)))
        ]
        for name, kind, column in zip(names, kinds, self._columns, strict=False):
            cells = printable(", ".join(column.take(slice(_SHOWN_ROWS)).labels()))
            more = ", ..." if self._length > _SHOWN_ROWS else ""
            lines.append(f"  {name:{max(map(len, names))}}  {kind:{max(map(len, kinds))}}  {cells}{more}")
        if len(self._names) > len(names):
            lines.append(f"  and {len(self._names) - len(names):,} more")
        return "\n".join(lines)

    def _verdict(self, at: int) -> Verdict:
        verdict = self._verdicts[at]
        if verdict is None:
            try:
                verdict = infer(self._columns[at], self._names[at], self._named)
            except (ValueError, TypeError) as error:
                verdict = error.with_traceback(None)
            self._verdicts[at] = verdict
        return verdict

    def _positions(self, rows: Any) -> Array:
        if isinstance(rows, slice):
            return np.arange(*rows.indices(self._length))
        positions = np.atleast_1d(rows)
        if positions.dtype.kind == "b" and positions.shape == (self._length,):
            return np.flatnonzero(positions)
        if positions.ndim > 1 or (positions.size and positions.dtype.kind not in "iu"):
            raise TypeError(
                f"Rows must be a list of positions, a slice, or a mask of {self._length:,} bools."
            )
        outside = positions[(positions >= self._length) | (positions < -self._length)]
        if outside.size:
            raise ValueError(f"There is no row {outside[0]}: the table has {self._length:,}, counted from 0.")
        return positions.astype(np.intp)

    def _locate_all(self, names: Name | Iterable[Name]) -> list[int]:
        is_one = isinstance(names, str) or not isinstance(names, Iterable)
        if is_one or (isinstance(names, tuple) and names in self._names):
            names = [names]
        return [locate(name, self._names) for name in names]

    def _keep(self, kept: Sequence[int]) -> Table:
        names, columns = [self._names[at] for at in kept], [self._columns[at] for at in kept]
        verdicts = [self._verdicts[at] for at in kept]
        return Table(names, columns, self._length, named=self._named, verdicts=verdicts)


def by_column(work: Callable[[Any], Value], columns: Iterable[Any], rows: int) -> list[Value]:
    """Some work on each column. The current job's threads share it if the columns are long."""
    return (
        current_job().map(work, list(columns)) if rows >= _LEAST_ROWS_TO_SHARE else list(map(work, columns))
    )


def printable(text: str, width: int | None = _SHOWN_WIDTH) -> str:
    """Text cut to a width, with any control characters spelt out."""
    text = text if width is None or len(text) <= width else f"{text[: width - 3]}..."
    return text if text.isprintable() else repr(text)[1:-1]
