"""The rows that a model keeps: as the user gave them, to show, and as codes, to measure."""

from dataclasses import dataclass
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
    codes: Array  # a text's is 0, or NaN for a gap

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
        return cls(schema, (table,), codes)

    @classmethod
    def to_show(cls, tables: tuple[Table, ...], schema: Schema) -> Self:
        """Rows that something else measures, and that so have no codes."""
        return cls(schema, tables, np.empty((sum(map(len, tables)), 0)))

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
        return len(self.codes)

    def extended(self, X: Any) -> Self:
        more = self.read(X, self.schema)
        rows = type(self)(self.schema, self.tables + more.tables, np.concatenate([self.codes, more.codes]))
        return rows._knowing({at: bags.joined(more.bags[at]) for at, bags in self.bags.items()})

    def take(self, positions: Array) -> Self:
        """The rows at some rising positions. Nothing is kept of the others."""
        tables = tuple(table.take(own) for table, _, own in self._by_table(positions))
        rows = type(self)(self.schema, tables, self.codes[positions])
        return rows._knowing({at: bags.take(positions) for at, bags in self.bags.items()})

    def values(self, positions: Array) -> dict[Any, list[Any]]:
        """Some rows' own values, with None for gaps, under the training columns' names."""
        found = np.empty((len(positions), len(self.schema.names)), object)
        for table, inside, own in self._by_table(positions):
            found[inside] = self.schema.values(table, own)
        return dict(zip(self.schema.names, found.T.tolist(), strict=True))

    def _by_table(self, positions: Array) -> list[tuple[Table, Array, Array]]:
        """Each table that holds any of these rows, which of them it holds, and their positions in it."""
        if len(self.tables) == 1 and len(positions):
            return [(self.tables[0], np.ones(len(positions), bool), positions)]
        starts = np.cumsum([0, *map(len, self.tables)])
        homes = starts.searchsorted(positions, "right") - 1
        return [
            (self.tables[home], homes == home, positions[homes == home] - starts[home])
            for home in np.unique(homes)
        ]
