"""What every format's reader is asked, and the grid of cells that it answers with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from types import NoneType
from typing import Any, Literal, NamedTuple

import numpy as np

from nearkin.tables.cells import factorize, from_cells, plain_value, whole_if_possible
from nearkin.tables.columns import Column, Spelling, label, object_array
from nearkin.tables.kinds import Kinds, declarations
from nearkin.tables.limits import MAX_CELL_BYTES
from nearkin.tables.names import Name, match_names
from nearkin.tables.numerals import read_numeral
from nearkin.tables.schema import Schema
from nearkin.tables.specs import ColumnSpec
from nearkin.tables.tidying import trim

Want = Literal["any", "number", "date", "text"]
"""What a reader may make of a column. Text is always allowed, and the later steps parse it."""


class Request(NamedTuple):
    """The arguments of `read_table` that bear on a file's cells."""

    kinds: Kinds | None
    like: Schema | None
    header: bool | None
    spelling: Spelling

    @property
    def training_names(self) -> tuple[Name, ...]:
        return self.like.names if self.like and self.like.named else ()

    def counterparts(self, names: Sequence[Name], named: bool) -> list[ColumnSpec | None]:
        """For each column, the training column that it stands for, if any."""
        like = self.like
        if like and named and like.named:
            return [None if at is None else like.columns[at] for at in match_names(names, like.names)]
        if like and len(names) == len(like.columns):
            return list(like.columns)
        return [None] * len(names)

    def expectations(self, header: Sequence[str] | None, width: int) -> list[ColumnSpec | None]:
        """What is known of each column before it is read, from its declaration or else from training."""
        names = column_names(header, width)
        specs = self.counterparts(names, header is not None)
        for at, (kind, order) in declarations(self.kinds, names).items():
            scale: Any = {"numeric": "number", "date": "date"}.get(kind)
            specs[at] = ColumnSpec(names[at], kind, order, scale=scale)
        return specs

    def wants(self, header: Sequence[str] | None, width: int) -> list[Want]:
        if any(map(read_numeral, self.spelling.gaps or ())):  # A gap such as 999 is found as text.
            return ["text"] * width
        unknown: Want = "text" if self.like else "any"  # A query's extra columns are carried as written.
        return [
            unknown if spec is None else spec.scale if spec.scale in ("number", "date") else "text"
            for spec in self.expectations(header, width)
        ]


class Grid(NamedTuple):
    """A file's cells, before gaps and spellings are settled. Columns of objects hold only trimmed strings."""

    header: list[str] | None
    columns: list[Column]
    gaps_among_numbers: frozenset[str]
    """How the gaps were written in the columns that are numbers already."""
    empty_rows: int = 0
    """How many rows of empty cells were left out."""
    points_in_doubt: bool = False


def column_names(header: Sequence[str] | None, width: int) -> list[Name]:
    if header is None:
        return list(range(width))
    return [name or f"Unnamed: {at}" for at, name in enumerate(header)]


def typed_grid(header: list[str] | None, cells: Sequence[Column | Sequence[Any]], request: Request) -> Grid:
    """The grid of a format whose cells have types. `cells` are by column, with None for an empty one."""
    mark = request.spelling.decimal or "."
    columns = [
        trim(column if isinstance(column, Column) else _typed_column(column, want, mark))
        for column, want in zip(cells, request.wants(header, len(cells)), strict=True)
    ]
    for name, column in zip(column_names(header, len(cells)), columns, strict=True):
        if column.holds_objects and max(map(len, column.values), default=0) > MAX_CELL_BYTES:
            raise ValueError(f"Column {name!r} has a cell past the limit of {MAX_CELL_BYTES:,} characters.")
    has_gaps = any(c.values.dtype.kind == "f" and np.isnan(c.values).any() for c in columns)
    return Grid(header, columns, frozenset([""] * has_gaps))


def _typed_column(cells: Sequence[Any], want: Want, mark: str) -> Column:
    """Cells of one type as they are, and any others as the text that a CSV file would have."""
    types = set(map(type, cells))
    if want != "text" and str not in types:
        are_floats = types - {NoneType} == {float} and any(c == c for c in cells if c is not None)
        column = Column(np.array(cells, np.float64)) if are_floats else from_cells(cells)
        if not column.holds_objects:
            return whole_if_possible(column)
    distinct, codes = factorize(cells if types <= {str, NoneType} else [_text(c, mark) for c in cells])
    has_fractions = float in types and any(type(cell) is float and cell % 1 for cell in cells)
    column = Column(object_array(distinct), codes)
    return replace(column, spelling=Spelling(mark)) if has_fractions else column


def _text(cell: Any, mark: str) -> str:
    text = label(plain_value(cell))
    return text.replace(".", mark) if type(cell) is float else text
