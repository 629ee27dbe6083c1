"""What every measure offers: a formula for compiled code, and a way from users' rows to its input."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.compiled.vectors import Vector
from nearkin.tables import Schema, as_matrix, as_table


class Formula(Protocol):
    """A record that decides distances between encoded rows."""

    @classmethod
    def cost(cls, columns: int) -> float:
        """Rough processor cycles for one distance."""

    def distance(self, x: Array, y: Array) -> float:
        """The float64 distance that is reported and ranked."""

    def box_bound(self, queries: Array, tile: int, low: Array, high: Array) -> Vector:
        """For a tile of queries, at most the distance to any row in a box, apart from rounding."""


class Measure(ABC):
    """A kind of distance, with its settings but no statistics."""

    name: ClassVar[str]

    #: Whether it takes gaps. Otherwise they are an error.
    takes_gaps: ClassVar[bool] = False

    #: Whether it has statistics, which one pair of rows cannot give.
    needs_a_table: ClassVar[bool] = False

    def fit(self, X: Any) -> "FittedMeasure":
        """Fix column kinds and statistics from ``X``. No later query or table moves them."""
        return self.fit_encode(X)[0]

    @abstractmethod
    def fit_encode(self, X: Any) -> tuple["FittedMeasure", Array]:
        """The fitted measure, and ``X`` as its formula takes it."""

    @abstractmethod
    def similarity(self, distance: float) -> float:
        """The similarity, from 0 to 1, that goes with a distance."""


@dataclass(frozen=True, eq=False, repr=False)
class FittedMeasure:
    """A measure whose column kinds and statistics are fixed."""

    measure: Measure
    formula: Formula
    layout: Schema | int  # a table's columns, or the width of a plain matrix

    @property
    def name(self) -> str:
        return self.measure.name

    @cached_property
    def schema(self) -> Schema:
        if isinstance(self.layout, Schema):
            return self.layout
        return Schema.fit(as_table(np.zeros((1, self.layout))), dict.fromkeys(range(self.layout), "numeric"))

    @property
    def named(self) -> bool:
        """Whether queries' columns are matched by name."""
        return isinstance(self.layout, Schema) and self.layout.named

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return tuple(column.name for column in self.schema.columns)

    @property
    def kinds(self) -> dict[Any, Any]:
        """Each column's kind."""
        return dict(self.schema.kinds)

    @property
    def ignored(self) -> dict[Any, str]:
        """The columns left out of the distance, and why."""
        return dict(self.schema.ignored)

    def encode(self, data: Any) -> Array:
        """Rows as the formula takes them. The result may share memory with ``data``."""
        if isinstance(data, list | tuple) and not data:
            return np.empty((0, len(self.schema.used)))
        rows = None if isinstance(self.layout, Schema) else as_matrix(data)
        if rows is None or rows.shape[1] != self.layout:
            rows = self.schema.encode(as_table(data))
        return self.prepare(rows)

    def prepare(self, rows: Array) -> Array:
        """Finish rows that the schema has turned into numbers."""
        refuse_unusable_cells(rows, self.measure, self.layout)
        return rows

    def __repr__(self) -> str:
        return f"<{self.measure!r} fitted on {len(self.schema.used)} of {len(self.columns)} columns>"


def refuse_empty(rows: int, columns: int) -> None:
    if not (rows and columns):
        raise ValueError(f"The table has no {'columns' if rows else 'rows'} to compare.")


def all_finite(rows: Array) -> bool:
    """Checked a block at a time, since a mask of all the rows would be as slow as copying them."""
    step = 1 + 2**17 // max(1, rows.shape[1])
    return all(np.isfinite(rows[start : start + step]).all() for start in range(0, len(rows), step))


def refuse_unusable_cells(rows: Array, measure: Measure, layout: Schema | int) -> None:
    if not measure.takes_gaps and all_finite(rows):
        return
    unusable = np.isinf(rows) if measure.takes_gaps else ~np.isfinite(rows)
    if not unusable.any():
        return
    row, column = divmod(int(unusable.argmax()), rows.shape[1])
    place = f"Row {row}, column {layout.used[column].name if isinstance(layout, Schema) else column!r}"
    if np.isinf(rows[row, column]):
        gap = "NaN" if measure.takes_gaps else 'NaN and use metric="gower"'
        raise ValueError(
            f"{place} is infinite, which no measure can take. Replace it with a number, or with {gap}."
        )
    raise ValueError(
        f"{place} is missing (NaN), which {measure.name} distance cannot take. "
        'Fill the gap, or use metric="gower", which passes over gaps.'
    )
