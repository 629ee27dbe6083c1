"""Gower's distance, for tables with columns of several kinds and with gaps."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from nearkin.compiled.decorators import record
from nearkin.compiled.tiles import Array, float64_tile
from nearkin.compiled.vectors import Vector, where
from nearkin.measures.base import FittedMeasure, Measure, refuse_empty, refuse_unusable_cells
from nearkin.measures.norms import gap_to_box
from nearkin.tables import Schema, as_table

_NOMINAL_KINDS = ("nominal", "binary", "asymmetric")

# A column with values beyond this is divided by four, exactly, so that no difference overflows.
_HUGE = 1e290
_LARGEST = np.finfo(np.float64).max / 2


@record
class GowerFormula(NamedTuple):
    nominal: Array  # whether a column's values only match or differ
    asymmetric: Array  # whether a shared 0 is passed over
    weights: Array  # the largest is above 1/2 and at most 1
    lows: Array
    ranges: Array  # infinite for a constant column, which so adds no distance
    slopes: Array  # weights / ranges for bounds, lowered where float64 cannot hold it

    @classmethod
    def cost(cls, columns: int) -> float:
        return 20 + columns * 5

    def distance(self, x: Array, y: Array) -> float:
        total = counted = 0.0
        comparable = False
        for column in range(len(x)):
            gap = abs(x[column] - y[column])
            if gap == gap:
                comparable = True
                weight = self.weights[column]
                total += weight * (np.float64(gap > 0) if self.nominal[column] else gap / self.ranges[column])
                counted += 0.0 if self.asymmetric[column] and x[column] + y[column] == 0 else weight
        if counted > 0:
            return total / counted
        return 0.0 if comparable else math.nan

    def box_bound(self, queries: Array, tile: int, low: Array, high: Array) -> Vector:
        # A box is unbounded along a column in which one of its rows has a gap, so each term here is
        # in every row's numerator. No denominator exceeds the sum of all the weights.
        total = float64_tile(0.0)
        counted = 0.0
        for column in range(len(low)):
            gap = gap_to_box(queries, tile, low, high, column)
            weight = self.weights[column]
            total += where(gap > 0, weight, gap) if self.nominal[column] else gap * self.slopes[column]
            counted += weight
        return total / counted


@dataclass(frozen=True, eq=False, repr=False)
class _FittedGower(FittedMeasure):
    weighted: Array  # which of the schema's columns have a weight above 0
    shrinks: Array

    def prepare(self, rows: Array) -> Array:
        rows = self.narrow(super().prepare(rows))
        if (beyond := np.abs(rows) > _LARGEST).any():
            row, column = np.argwhere(beyond)[0]
            name = self.schema.used[np.flatnonzero(self.weighted)[column]].name
            raise ValueError(
                f"Row {row}, column {name!r} holds {rows[row, column]}, too large to measure. "
                "If it marks a gap, replace it with NaN."
            )
        return rows

    def narrow(self, rows: Array) -> Array:
        if not self.weighted.all():
            rows = rows.compress(self.weighted, axis=1)
        return rows if self.shrinks.min() == 1 else rows * self.shrinks


@dataclass(frozen=True)
class Gower(Measure):
    """The weighted mean of one term for each column that both rows have.

    The term is ``|x - y| / range`` for numbers and dates, the difference in position over
    ``levels - 1`` for ordered levels, and 0 or 1 for categories and flags. A gap in either row, or a
    shared 0 in an asymmetric column, leaves the column out of the sum and of the weights. Rows with
    no column in common are NaN apart. Ranges are fixed at fit, and a value outside one is not capped.
    The similarity is ``1 - distance``, stopping at 0.

    Parameters
    ----------
    kinds
        Kinds that override the inferred ones, by column: "numeric", "nominal", "binary",
        "asymmetric", "date", "ignore", or a list of ordered levels.
    weights
        Weights by column, where the rest weigh 1, or one for each column in order.

    >>> import nearkin as nk
    >>> shirts = {"price": [10, None, 30], "size": ["S", "M", "L"]}
    >>> nk.pairwise(shirts, metric=nk.measures.Gower(kinds={"size": ["S", "M", "L"]}))
    array([[0. , 0.5, 1. ],
           [0.5, 0. , 0.5],
           [1. , 0.5, 0. ]])
    """

    kinds: Mapping[Any, Any] | None = None
    weights: Mapping[Any, float] | Sequence[float] | None = None

    name = "gower"
    takes_gaps = True
    needs_a_table = True

    def fit_encode(self, X: Any) -> tuple[FittedMeasure, Array]:
        table = as_table(X)
        schema = Schema.fit(table, self.kinds)
        return self.fit_numbers(schema.encode(table), schema)

    def fit_numbers(self, rows: Array, schema: Schema) -> tuple[FittedMeasure, Array]:
        refuse_empty(*rows.shape)
        refuse_unusable_cells(rows, self, schema)
        weights = self._weights_of_used_columns(schema)
        kinds = np.array([column.kind for column in schema.used])
        lows, highs = _extremes(rows)
        for position in np.flatnonzero(kinds == "ordered"):
            lows[position], highs[position] = 0, len(schema.used[position].levels) - 1
        nominal = np.isin(kinds, _NOMINAL_KINDS)
        shrinks = np.where(np.maximum(-lows, highs) > _HUGE, 0.25, 1.0)
        lows, highs = lows * shrinks, highs * shrinks
        ranges = np.where(highs > lows, highs - lows, np.inf)
        with np.errstate(over="ignore", under="ignore"):
            slopes = np.minimum(weights / ranges, _HUGE)
        slopes[slopes < 1 / _HUGE] = 0
        weighted = weights > 0
        by_column = (nominal, kinds == "asymmetric", weights, lows, ranges, slopes)
        formula = GowerFormula(*(values[weighted] for values in by_column))
        fitted = _FittedGower(self, formula, schema, weighted, shrinks[weighted])
        return fitted, fitted.narrow(rows)

    def _weights_of_used_columns(self, schema: Schema) -> Array:
        given: dict[Any, Any] = {}
        if hasattr(self.weights, "items"):  # a mapping, or a pandas Series
            given = {schema.resolve(name): weight for name, weight in self.weights.items()}  # type: ignore[union-attr]
        elif self.weights is not None:
            if np.shape(self.weights) != (len(schema.columns),):
                raise ValueError(
                    f"Got {np.size(self.weights)} weights for {len(schema.columns)} columns. "
                    "Give one for each column, or a dict by column name."
                )
            given = {column.name: weight for column, weight in zip(schema.columns, self.weights, strict=True)}
        for name, weight in given.items():
            if not isinstance(weight, Real) or not 0 <= float(weight) < math.inf:
                raise ValueError(
                    f"The weight of column {name!r} is {weight!r}. It must be a finite number, 0 or more."
                )
            if weight and name in schema.ignored and isinstance(self.weights, Mapping):
                raise ValueError(
                    f"Column {name!r} has a weight but is left out of the distance ({schema.ignored[name]}). "
                    "Declare its kind, or drop the weight."
                )
        weights = np.array([given.get(column.name, 1) for column in schema.used], np.float64)
        if not weights.any():
            raise ValueError("Every column in the distance has weight 0. Give one a positive weight.")
        return np.ldexp(weights, -math.ceil(math.log2(weights.max())))  # a power of two changes no result

    def similarity(self, distance: float) -> float:
        return 0.0 if distance > 1 else 1 - distance


def _extremes(rows: Array) -> tuple[Array, Array]:
    """Each column's least and greatest value; both are 0 for a column with no values."""
    return np.nan_to_num(np.fmin.reduce(rows)), np.nan_to_num(np.fmax.reduce(rows))
