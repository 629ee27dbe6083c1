"""The rows that a model keeps: as the user gave them, to show, and as codes, to measure."""

from dataclasses import dataclass
from operator import is_
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.compiled.threads import cached_property
from nearkin.compiled.tiles import Array
from nearkin.measures.inputs import refuse_infinity
from nearkin.measures.text import Bags
from nearkin.search.devices import check_device
from nearkin.tables import Kinds, Schema, Table, as_table


class _Columns(NamedTuple):
    """What an estimator shows of a fitted measure."""

    name: str
    columns: tuple[Any, ...]
    named: bool


@dataclass(frozen=True, eq=False)
class Precedents:
    schema: Schema
    tables: tuple[Table, ...]  # end to end
    blocks: tuple[Array, ...]  # each table's codes. A text's is 0, or NaN for a gap

    @classmethod
    def of(cls, schema: Schema, tables: tuple[Table, ...], codes: Array) -> Self:
        return cls(schema, tables, tuple(np.split(codes, np.cumsum([*map(len, tables)])[:-1])))

    @classmethod
    def fit(cls, X: Any, kinds: Kinds | None = None) -> Self:
        table = as_table(X).with_kinds(kinds)
        return cls.read(table, Schema.fit(table))

    @classmethod
    def read(cls, X: Any, schema: Schema) -> Self:
        table = as_table(X)
        codes = schema.encode(table)
        refuse_infinity(codes, schema)
        codes[:, schema.text_columns] -= codes[:, schema.text_columns]
        return cls(schema, (table,), (codes,))

    @classmethod
    def to_show(cls, tables: tuple[Table, ...], schema: Schema) -> Self:
        """Rows that something else measures, and that so have no codes."""
        return cls(schema, tables, tuple(np.empty((len(table), 0)) for table in tables))

    @property
    def codes(self) -> Array:
        """Of all the rows. Once some have been added, that is a copy."""
        return self.blocks[0] if len(self.blocks) == 1 else np.concatenate(self.blocks)

    def codes_at(self, positions: Array) -> Array:
        codes = np.empty((len(positions), self.blocks[0].shape[1]))
        for home, inside, own in self._by_table(positions):
            codes[inside] = self.blocks[home].take(own, axis=0)
        return codes

    @cached_property
    def bags(self) -> dict[int, Bags]:
        """The words of each text column, by its position among those in use."""
        return {
            column: Bags.of([text for table in self.tables for text in self.schema.texts(table, column)])
            for column in self.schema.text_columns
        }

    def _knowing(self, bags: dict[int, Bags]) -> Self:
        """Spares reading the texts again."""
        vars(self)["bags"] = bags
        return self

    @property
    def measure(self) -> _Columns:
        return _Columns("learned", self.schema.names, self.schema.named)

    @property
    def has_a_value(self) -> Array:
        """An empty text counts as one: it is a text with no known word."""
        return np.asarray((self.codes == self.codes).any(axis=1) | bool(self.schema.text_columns))

    def check_device(self, device: str) -> None:
        check_device(device)
        if device == "cuda" and self.schema.text_columns:
            name = self.schema.used[self.schema.text_columns[0]].name
            raise ValueError(
                f'A GPU cannot take text, as in column {name!r}. Leave that out, or use device="cpu".'
            )

    def __len__(self) -> int:
        return sum(map(len, self.blocks))

    def extended(self, X: Any) -> Self:
        more = self.read(X, self.schema)
        rows = type(self)(self.schema, self.tables + more.tables, self.blocks + more.blocks)
        return rows._knowing({at: bags.joined(more.bags[at]) for at, bags in self.bags.items()})

    def added_to(self, earlier: Self) -> Self | None:
        """The rows that follow the earlier ones, if that is all that has changed."""
        known = len(earlier.tables)
        if len(self.tables) <= known or not all(map(is_, self.blocks, earlier.blocks)):
            return None
        return type(self)(self.schema, self.tables[known:], self.blocks[known:])

    def take(self, positions: Array) -> Self:
        """The rows at some rising positions. Nothing is kept of the others."""
        tables = tuple(self.tables[home].take(own) for home, _, own in self._by_table(positions))
        rows = self.of(self.schema, tables, self.codes_at(positions))
        return rows._knowing({at: bags.take(positions) for at, bags in self.bags.items()})

    def values(self, positions: Array) -> dict[Any, list[Any]]:
        """Some rows' own values, with None for gaps, under the training columns' names."""
        found = np.empty((len(positions), len(self.schema.names)), object)
        for home, inside, own in self._by_table(positions):
            found[inside] = self.schema.values(self.tables[home], own)
        return dict(zip(self.schema.names, found.T.tolist(), strict=True))

    def _by_table(self, positions: Array) -> list[tuple[int, Array | slice, Array]]:
        """Each table that holds any of these rows, which of them it holds, and their positions in it."""
        if len(self.tables) == 1 and len(positions):
            return [(0, slice(None), positions)]
        starts = np.cumsum([0, *map(len, self.tables)])
        homes = starts.searchsorted(positions, "right") - 1
        return [(home, homes == home, positions[homes == home] - starts[home]) for home in np.unique(homes)]


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Some rows, whose values are fetched together, since a few thousand take little longer than a few."""

    rows: Precedents
    positions: Array

    @cached_property
    def _values(self) -> dict[Any, list[Any]]:
        return self.rows.values(self.positions)

    def values(self, span: slice) -> dict[Any, list[Any]]:
        return {name: cells[span] for name, cells in self._values.items()}
