"""A norm's distance, set against the two rows' sizes. Each row's size is kept in a last, extra column.

A cell's box then holds the largest size in the cell, which turns a limit into one for the norm's screens.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from nearkin.compiled.decorators import inlined, record
from nearkin.compiled.strips import number
from nearkin.compiled.tiles import Array, load
from nearkin.compiled.vectors import Vector, indicator, maximum, minimum, sqrt, where
from nearkin.measures.base import Fit, Measure
from nearkin.measures.coordinatewise import NO_CONSTANTS, CoordinatewiseFormula, ask_again
from nearkin.measures.formulas import ASK_AGAIN, LARGEST_TOTAL, SMALLEST_TOTAL
from nearkin.measures.inputs import Layout, origins, refuse_negatives
from nearkin.measures.norms import EuclideanFormula, ManhattanFormula, SquaredSums, weighted, with_total_sizes
from nearkin.measures.preparation import AsGiven, Prepare, has_no_negative, peak_of
from nearkin.measures.sparse import SparseFormula, SparseRows
from nearkin.measures.weights import Weights, column_weights

__all__ = ["BrayCurtis", "NanEuclidean", "Tanimoto"]


@record
class _WithSize(NamedTuple):
    width: int
    formula: "SizedFormula"
    zeros: Array
    takes_negatives: bool

    def prepare(self, row: Array, out: Array) -> bool:
        AsGiven(len(row)).prepare(row, out)
        out[-1] = self.formula.size(row, self.zeros)
        return self.takes_negatives or has_no_negative(row)


def _fit(formula: "SizedFormula", taken: Array | None, takes_negatives: bool = True) -> Fit:
    columns = len(formula.factors)
    return formula, Prepare(_WithSize(columns + 1, formula, np.zeros(columns), takes_negatives), taken)


@inlined
def _over_sums(total: Vector, sums: Vector) -> Vector:
    return minimum(maximum(total / sums, 0.0), 1.0)  # 0 for 0 / 0


@record
class BrayCurtisFormula(ManhattanFormula):
    """A size is a row's weighted sum."""

    from_total = ask_again

    def size(self, row: Array, zeros: Array) -> float:
        return float(number(self.total(row, zeros, 1.0)))

    def distance(self, x: Array, y: Array) -> float:
        return float(number(_over_sums(self.total(x, y, 1.0), x[-1] + y[-1])))

    def tile_distances(self, x: Array, rows: Array, tile: int) -> Vector:
        return _over_sums(self.tile_total(x, rows, tile), load(rows, tile, len(x) - 1) + x[-1])

    def box_bound(self, queries: Array, tile: int, low: Array, high: Array) -> Vector:
        return _over_sums(
            self.box_total(queries, tile, low, high), load(queries, tile, len(low) - 1) + high[-1]
        )

    def reach(self, limit: float, query: Array, high: Array) -> float:
        return float((min(limit, 1.0) + 1e-300) * (query[-1] + high[-1]) + 1e-300)  # either may underflow


@inlined
def _over_squares(total: Vector, squares: Vector) -> Vector:
    """Tanimoto's distance from |x - y|^2 and |x|^2 + |y|^2."""
    return 2 * total / (total + squares)


@record
class TanimotoFormula(EuclideanFormula):
    """A size is a row's squared length, or more than LARGEST_TOTAL in place of a larger one."""

    from_total = ask_again

    def size(self, row: Array, zeros: Array) -> float:
        return float(min(number(self.total(row, zeros, 1.0)), 2 * LARGEST_TOTAL))

    def distance(self, x: Array, y: Array) -> float:
        total, squares = self.total(x, y, 1.0), x[-1] + y[-1]
        if number(total) >= SMALLEST_TOTAL and squares <= LARGEST_TOTAL:
            return float(number(_over_squares(total, squares)))
        return self.rescaled(x[:-1], y[:-1])

    def rescaled(self, x: Array, y: Array) -> float:
        """From the values alone, at any magnitude."""
        scale = math.ldexp(1.0, min(-math.frexp(max(peak_of(x), peak_of(y)))[1], 1000))
        total = self.total(x, y, scale)
        squares = (total + SquaredSums(*self).total(x, y, scale)) / 2
        return float(number(maximum(_over_squares(total, squares), 0.0)))  # 0 for 0 / 0

    def tile_distances(self, x: Array, rows: Array, tile: int) -> Vector:
        total, squares = self.tile_total(x, rows, tile), load(rows, tile, len(x) - 1) + x[-1]
        return where(
            (total >= SMALLEST_TOTAL) & (squares <= LARGEST_TOTAL), _over_squares(total, squares), ASK_AGAIN
        )

    def box_bound(self, queries: Array, tile: int, low: Array, high: Array) -> Vector:
        squares = load(queries, tile, len(low) - 1) + (high[-1] + SMALLEST_TOTAL)
        return where(
            squares <= LARGEST_TOTAL, _over_squares(self.box_total(queries, tile, low, high), squares), 0.0
        )

    def reach(self, limit: float, query: Array, high: Array) -> float:
        squares = query[-1] + high[-1] + SMALLEST_TOTAL  # which covers what underflowed
        if limit >= 2 or squares > LARGEST_TOTAL:
            return math.inf
        return math.sqrt((limit + 1e-300) / (2 - limit)) * math.sqrt(squares)


@record
class SparseTanimoto(SparseFormula):
    def finish(self, difference: Vector, whole: Vector) -> Vector:
        return maximum(_over_squares(difference, whole), 0.0)  # 0 for 0 / 0

    def from_values(self, x: Array, y: Array, factors: Array, sizes: tuple[float, float]) -> float:
        shrink = 0.25 if max(sizes) > LARGEST_TOTAL else 1.0  # so that no sum or difference overflows
        for at in range(len(x)):
            x[at], y[at] = x[at] * shrink, y[at] * shrink
        return TanimotoFormula(factors, 2.0, True, NO_CONSTANTS).rescaled(x, y)


@record
class _KnownGaps(EuclideanFormula):
    def term(self, gap: Vector) -> Vector:
        return maximum(gap * gap, 0.0)  # 0 for NaN


@record
class _Missing(CoordinatewiseFormula):
    def term(self, gap: Vector) -> Vector:
        return indicator(gap != gap)


@record
class NanEuclideanFormula(_KnownGaps):
    """A size is the number of values in a row. Two rows share no more than the smaller."""

    from_total = ask_again

    def size(self, row: Array, zeros: Array) -> float:
        return float(len(row) - number(_Missing(*self).total(row, zeros, 1.0)))

    def scaled_up(self, distance: Vector, present: Vector) -> Vector:
        """NaN where no column is present, as 0 times infinity."""
        return abs(distance * sqrt(len(self.factors) / present))

    def distance(self, x: Array, y: Array) -> float:
        present = len(self.factors) - _Missing(*self).total(x, y, 1.0)
        return float(number(self.scaled_up(_KnownGaps(*self).distance(x, y), present)))

    def tile_distances(self, x: Array, rows: Array, tile: int) -> Vector:
        distances, present = _KnownGaps(*self).tile_distances(x, rows, tile), load(rows, tile, len(x) - 1)
        if x[-1] < len(self.factors):
            present = len(self.factors) - _Missing(*self).tile_total(x, rows, tile)
        distances = where(distances == ASK_AGAIN, distances, self.scaled_up(distances, present))
        return where(present > 0, distances, math.nan)

    def reach(self, limit: float, query: Array, high: Array) -> float:
        return limit * math.sqrt(max(min(query[-1], high[-1]), 1) / len(self.factors)) + 1e-300


SizedFormula: TypeAlias = BrayCurtisFormula | TanimotoFormula | NanEuclideanFormula


@dataclass(frozen=True)
class BrayCurtis(Measure):
    """The sum of |x - y| over the sum of x + y, from 0 to 1, for amounts of 0 or more.

    A weight multiplies its column in both sums. Two rows of zeros are 0 apart.

    >>> import nearkin as nk
    >>> nk.distance([6, 0, 4], [2, 4, 4], metric=nk.measures.BrayCurtis())
    0.4
    """

    weights: Weights = None

    names = ("braycurtis",)
    breaks = frozenset({"triangle"})
    is_complement = True

    def check(self, rows: Array, layout: Layout) -> None:
        super().check(rows, layout)
        refuse_negatives(rows, layout, self.name)

    def fit_formula(self, rows: Array, layout: Layout) -> Fit:
        formula = weighted(BrayCurtisFormula, 1.0, column_weights(self.weights, layout))
        return _fit(formula, origins(layout), takes_negatives=False)


@dataclass(frozen=True)
class Tanimoto(Measure):
    """One minus the extended Jaccard coefficient, x . y / (|x|^2 + |y|^2 - x . y), from 0 to 4/3.

    On rows of 0 and 1 it is Jaccard's distance. Two rows of zeros are 0 apart.

    >>> import nearkin as nk
    >>> nk.similarity([2, 0, 1], [1, 1, 1], metric=nk.measures.Tanimoto())
    0.6
    """

    names = ("tanimoto", "extended_jaccard")
    breaks = frozenset({"triangle"})
    is_complement = True

    def fit_formula(self, rows: Array, layout: Layout) -> Fit:
        return _fit(TanimotoFormula(np.ones(rows.shape[1]), 2.0, weighted=False), origins(layout))

    def fit_sparse(self, rows: SparseRows) -> Fit:
        return SparseTanimoto.fit(rows), partial(with_total_sizes, factors=None, term_power=2.0)


@dataclass(frozen=True)
class NanEuclidean(Measure):
    """Euclidean distance over the columns that both rows have, scaled up as if they had them all.

    Rows with no column in common are NaN apart.

    >>> import nearkin as nk
    >>> nk.distance([3, None, 0, 7], [0, 1, None, None], metric=nk.measures.NanEuclidean())
    6.0
    """

    names = ("nan_euclidean",)
    breaks = frozenset({"identity", "triangle"})
    takes_gaps = True

    def fit_formula(self, rows: Array, layout: Layout) -> Fit:
        return _fit(NanEuclideanFormula(np.ones(rows.shape[1]), 2.0, weighted=False), None)
