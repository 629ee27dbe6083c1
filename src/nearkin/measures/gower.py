"""Gower's distance, for tables with columns of several kinds and with gaps."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearkin.compiled.decorators import record
from nearkin.compiled.tiles import Array, float64_tile, load
from nearkin.compiled.vectors import Vector, maximum, minimum, where
from nearkin.measures.base import LAWS, Fit, FittedMeasure, Measure
from nearkin.measures.formulas import ASK_AGAIN, BOUND_SLACK, BOUND_UNDERFLOW, Rows
from nearkin.measures.inputs import Layout, as_schema
from nearkin.measures.statistics import extremes
from nearkin.measures.weights import KeepColumns, Weights, column_weights
from nearkin.tables import Schema, Table, as_table, is_sparse

__all__ = ["Gower"]

NOMINAL_KINDS = ("nominal", "binary", "asymmetric")

# A column with values beyond this is divided by four, exactly, so that no difference overflows.
_HUGE = 1e290


@record
class GowerFormula(NamedTuple):
    nominal: Array  # whether a column's values only match or differ
    asymmetric: Array  # whether a shared 0 is passed over
    weights: Array  # the largest is above 1/2 and at most 1
    lows: Array
    ranges: Array  # infinite for a constant column, which so adds no distance
    slopes: Array  # weights / ranges for bounds, lowered where float64 cannot hold it

    def reach(self, limit: float, query: Array, high: Array) -> float:
        return limit

    def cost(self, columns: int) -> float:
        return 20 + columns * 5

    def sums(self, x: Array, y: Array) -> tuple[float, float, bool]:
        """The numerator, the denominator, and whether the rows have any column in common."""
        total = counted = 0.0
        comparable = False
        for column in range(len(x)):
            gap = abs(x[column] - y[column])
            if gap == gap:
                comparable = True
                weight = self.weights[column]
                total += weight * (np.float64(gap > 0) if self.nominal[column] else gap / self.ranges[column])
                counted += 0.0 if self.asymmetric[column] and x[column] + y[column] == 0 else weight
        return total, counted, comparable

    def distance(self, x: Array, y: Array) -> float:
        total, counted, comparable = self.sums(x, y)
        if counted > 0:
            return total / counted
        return 0.0 if comparable else math.nan

    def column_sums(
        self, values: Vector, value: float, nominal: bool, asymmetric: bool, weight: float, span: float
    ) -> tuple[Vector, Vector]:
        """What one column adds to the numerators and to the denominators."""
        gap, nothing = abs(values - value), float64_tile(0.0)
        term = where(gap > 0, weight, gap) if nominal else weight * (gap / span)
        counts = values + value > 0 if asymmetric else gap == gap
        return where(gap == gap, term, nothing), where(counts, weight, nothing)

    def tile_sums(self, x: Array, rows: Array, tile: int) -> tuple[Vector, Vector]:
        total = counted = float64_tile(0.0)
        for column in range(len(x)):
            term, weight = self.column_sums(
                load(rows, tile, column),
                x[column],
                self.nominal[column],
                self.asymmetric[column],
                self.weights[column],
                self.ranges[column],
            )
            total, counted = total + term, counted + weight
        return total, counted

    def from_sums(self, total: Vector, counted: Vector) -> Vector:
        return where(counted > 0, total / counted, ASK_AGAIN)

    def tile_distances(self, x: Array, rows: Array, tile: int) -> Vector:
        total, counted = self.tile_sums(x, rows, tile)
        return self.from_sums(total, counted)

    def box_term(self, values: Any, low: Any, high: Any, column: int) -> Vector:
        # A box is unbounded along a column in which one of its rows has a gap, so this term is in
        # every row's numerator.
        gap = maximum(maximum(low - values, values - high), 0.0)  # 0 for a gap
        return (
            where(gap > 0, self.weights[column], gap) if self.nominal[column] else gap * self.slopes[column]
        )

    def box_bound(self, queries: Array, tile: int, low: Array, high: Array) -> Vector:
        total = float64_tile(0.0)
        counted = 0.0  # no denominator exceeds the sum of all the weights
        for column in range(len(low)):
            total += self.box_term(load(queries, tile, column), low[column], high[column], column)
            counted += self.weights[column]
        return total / counted

    def corners_total(self, x: Array, tiles: Array, tile: int, first_high: int) -> Vector:
        """At most the numerator."""
        total = float64_tile(0.0)
        for column in range(len(x)):
            low, high = load(tiles, tile, column), load(tiles, tile, first_high + column)
            total += self.box_term(x[column], low, high, column)
        return total

    def boxes_total(self, x: Array, boxes: Array, tile: int) -> Vector:
        return self.corners_total(x, boxes, tile, len(x))

    def tile_total(self, x: Array, rows: Array, tile: int) -> Vector:
        return self.corners_total(x, rows, tile, 0)

    def ceiling(self, limit: float, query: Array, high: Array) -> float:
        counted = 0.0
        for column in range(len(query)):
            counted += self.weights[column] if query[column] == query[column] else 0.0
        return (limit + BOUND_UNDERFLOW) * (counted + BOUND_UNDERFLOW) * (1 + BOUND_SLACK) + BOUND_UNDERFLOW

    def from_total(self, total: Vector) -> Vector:
        return minimum(total, ASK_AGAIN)


@dataclass(frozen=True)
class Gower(Measure):
    """The weighted mean of one term for each column that both rows have.

    The term is ``|x - y| / range`` for numbers and dates, the difference in position over
    ``levels - 1`` for ordered levels, and 0 or 1 for categories and flags. A gap in either row, or a
    shared 0 in an asymmetric column, leaves the column out of the sum and of the weights. Rows with
    no column in common are NaN apart. Ranges are fixed at fit, and a value outside one is not capped.
    For text the term is the cosine distance of TF-IDF vectors, and 1 if either text is empty.
    The similarity is ``1 - distance``, stopping at 0.

    Parameters
    ----------
    kinds
        Kinds that override the inferred ones, by column: "numeric", "nominal", "binary",
        "asymmetric", "date", "text", "ignore", or a list of ordered levels.
    weights
        Weights by column, where the rest weigh 1, or one for each column in order.
    measures
        A measure for a column, or for a tuple of columns, whose distance is then their term. It is a
        name, an object, or a function: of two values for one column, and of two rows for several.

    >>> import nearkin as nk
    >>> shirts = {"price": [10, None, 30], "size": ["S", "M", "L"]}
    >>> nk.pairwise(shirts, metric=nk.measures.Gower(kinds={"size": ["S", "M", "L"]}))
    array([[0. , 0.5, 1. ],
           [0.5, 0. , 0.5],
           [1. , 0.5, 0. ]])
    """

    kinds: Mapping[Any, Any] | None = None
    weights: Weights = None
    measures: Mapping[Any, Any] | None = None

    names = ("gower",)
    takes_gaps = True

    @property
    def laws(self) -> frozenset[str]:
        return frozenset() if self.measures else LAWS - {"identity", "triangle"}  # gaps break both

    @property
    def needs_a_table(self) -> bool:
        return True

    def similarity(self, distance: float) -> float:
        return 0.0 if distance > 1 else 1 - distance

    def fit_encode(self, X: Any) -> tuple[FittedMeasure, Rows]:
        from nearkin.measures.mixture import fit_mixture  # which is built on this class

        if is_sparse(X):
            return super().fit_encode(X)
        table = as_table(X, copy=bool(self.measures))
        return fit_mixture(self, table) if self.measures else self.fit_table(table, *self.read(table))

    def fit_table(self, table: Table, rows: Array, layout: Layout) -> tuple[FittedMeasure, Rows]:
        """The same, for a table that has been read."""
        from nearkin.measures.mixture import fit_parts

        schema = as_schema(layout)
        self.check(rows, schema)
        if schema.text_columns and column_weights(self.weights, schema)[schema.text_columns].any():
            return fit_parts(self, table.with_kinds(self.kinds), schema, rows, [])
        return self.fit_checked(rows, schema)

    def read(self, X: Any) -> tuple[Array, Layout]:
        table = as_table(X, copy=False)
        schema = Schema.fit(table, self.kinds)
        return schema.numbers(table), schema

    def fit_formula(self, rows: Array, layout: Layout) -> Fit:
        schema = as_schema(layout)
        weights = column_weights(self.weights, schema)
        weights = np.ldexp(weights, -math.ceil(math.log2(weights.max())))  # a power of two changes no result
        kinds = np.array([column.kind for column in schema.used])
        lows, highs = extremes(rows)
        for position in np.flatnonzero(kinds == "ordered"):
            lows[position], highs[position] = 0, len(schema.used[position].levels) - 1
        nominal = np.array([column.kind in NOMINAL_KINDS for column in schema.used])
        shrinks = np.where(np.maximum(-lows, highs) > _HUGE, 0.25, 1.0)
        lows, highs = lows * shrinks, highs * shrinks
        ranges = np.where(highs > lows, highs - lows, np.inf)
        with np.errstate(over="ignore", under="ignore"):
            slopes = np.minimum(weights / ranges, _HUGE)
        slopes[slopes < 1 / _HUGE] = 0
        weighted = weights > 0
        by_column = (nominal, kinds == "asymmetric", weights, lows, ranges, slopes)
        formula = GowerFormula(*(values[weighted] for values in by_column))
        return formula, KeepColumns(weighted, shrinks[weighted])
