"""What every measure offers: a formula for compiled code, and a way from users' rows to its input."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Final, Protocol, TypeAlias

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.compiled.vectors import Vector
from nearkin.measures.inputs import (
    Layout,
    as_schema,
    fit_layout,
    read_like,
    refuse_categories,
    refuse_gaps_and_infinity,
    refuse_infinity,
)
from nearkin.measures.weights import Weights, weightless
from nearkin.tables import Schema

#: The four laws of a metric.
LAWS: Final = frozenset({"non-negativity", "identity", "symmetry", "triangle"})

#: Turns rows of numbers into what a formula takes. Each row's result depends on that row alone.
Transform: TypeAlias = Callable[[Array], Array]

#: In a tile of distances, asks for that pair's to be worked out singly.
ASK_AGAIN: Final = -1.0

# Between two values of at most this size, no difference overflows.
_LARGEST = np.finfo(np.float64).max / 2


class Formula(Protocol):
    """A record that decides distances between encoded rows."""

    def cost(self, columns: int) -> float:
        """Rough processor cycles for one distance."""

    def distance(self, x: Array, y: Array) -> float:
        """The float64 distance that is reported and ranked."""

    def tile_distances(self, x: Array, rows: Array, tile: int) -> Vector:
        """The same, bit for bit, from one row to a tile of them; or ASK_AGAIN."""

    def box_bound(self, queries: Array, tile: int, low: Array, high: Array) -> Vector:
        """For a tile of queries, at most the distance to any row in a box, apart from rounding."""

    def reach(self, limit: float) -> float:
        """What the screens' own measure can be, at most, between rows that are within a limit."""


class Measure(ABC):
    """A kind of distance, with its settings but no statistics."""

    #: Its name, then any other names that SciPy and scikit-learn give it.
    names: ClassVar[tuple[str, ...]] = ()

    #: Whether it takes gaps. Otherwise they are an error.
    takes_gaps: ClassVar[bool] = False

    weights: Weights = None

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def laws(self) -> frozenset[str]:
        """The metric laws that it obeys on any rows, over the columns that it does not leave out."""
        return LAWS

    @property
    def needs_a_table(self) -> bool:
        """Whether it has statistics, which one pair of rows cannot give."""
        return False

    def similarity(self, distance: float) -> float:
        """The similarity that goes with a distance."""
        return 1 / (1 + distance)

    def fit(self, X: Any) -> "FittedMeasure":
        """Fix column kinds and statistics from ``X``. No later query or table moves them."""
        return self.fit_encode(X)[0]

    def fit_encode(self, X: Any) -> tuple["FittedMeasure", Array]:
        """The fitted measure, and ``X`` as its formula takes it."""
        rows, layout = self.read(X)
        self.check(rows, layout)
        return self.fit_checked(rows, layout)

    def fit_checked(self, rows: Array, layout: Layout) -> tuple["FittedMeasure", Array]:
        fitted = FittedMeasure(self, layout, *self.fit_formula(rows, layout))
        return fitted, fitted.transformed(rows)

    def read(self, X: Any) -> tuple[Array, Layout]:
        rows, layout = fit_layout(X, dict.fromkeys(weightless(self.weights), "ignore"))
        refuse_categories(layout, f"{self.name} distance", 'Use metric="gower", or leave the column out.')
        return rows, layout

    def check(self, rows: Array, layout: Layout) -> None:
        """Refuse cells outside the measure's domain."""
        if self.takes_gaps:
            refuse_infinity(rows, layout)
        else:
            refuse_gaps_and_infinity(rows, layout, self.name)

    @abstractmethod
    def fit_formula(self, rows: Array, layout: Layout) -> tuple[Formula, Transform | None]: ...


@dataclass(frozen=True, eq=False, repr=False)
class FittedMeasure:
    """A measure whose column kinds and statistics are fixed."""

    measure: Measure
    layout: Layout
    formula: Formula
    transform: Transform | None

    @property
    def name(self) -> str:
        return self.measure.name

    @cached_property
    def schema(self) -> Schema:
        return as_schema(self.layout)

    @property
    def named(self) -> bool:
        """Whether queries' columns are matched by name."""
        return isinstance(self.layout, Schema) and self.layout.named

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return self.schema.names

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
        rows = read_like(self.layout, data)
        self.measure.check(rows, self.layout)
        return self.transformed(rows)

    def transformed(self, rows: Array) -> Array:
        if self.transform is None:
            return rows
        with np.errstate(over="ignore", invalid="ignore"):
            rows = self.transform(rows)
        # NaN here is a gap for a measure that takes them, and otherwise comes of an overflow.
        least, most = (np.fmin, np.fmax) if self.measure.takes_gaps else (np.minimum, np.maximum)
        if not most(-least.reduce(rows, None, initial=0), most.reduce(rows, None, initial=0)) <= _LARGEST:
            row = (~(most.reduce(np.abs(rows), axis=1, initial=0) <= _LARGEST)).argmax()
            raise ValueError(
                f"Row {row} is too far from the fitted rows to measure in float64. "
                "If a huge value marks a gap there, replace it."
            )
        return rows

    def __repr__(self) -> str:
        return f"<{self.measure!r} fitted on {len(self.schema.used)} of {len(self.columns)} columns>"
