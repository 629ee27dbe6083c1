"""Minkowski's distances, from Manhattan to Chebyshev. A weight multiplies its column's term."""

import math
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import ClassVar, TypeVar

import numpy as np

from nearkin.compiled.decorators import record
from nearkin.compiled.powers import power
from nearkin.compiled.strips import number
from nearkin.compiled.tiles import Array
from nearkin.compiled.vectors import Vector, maximum, sqrt, where
from nearkin.measures.base import Fit, Measure
from nearkin.measures.coordinatewise import NO_CONSTANTS, CoordinatewiseFormula, PowerFormula
from nearkin.measures.formulas import LARGEST_TOTAL
from nearkin.measures.inputs import Layout
from nearkin.measures.sparse import SparseFormula, SparseRows
from nearkin.measures.weights import Weights, column_weights

__all__ = ["Chebyshev", "Euclidean", "Manhattan", "Minkowski", "SquaredEuclidean"]

Weighted = TypeVar("Weighted", bound=CoordinatewiseFormula)

_MOST_MULTIPLICATIONS = 8  # a small whole power is quicker, and exact on whole numbers, by multiplying


@record
class ManhattanFormula(CoordinatewiseFormula):
    def term(self, gap: Vector) -> Vector:
        return abs(gap)


@record
class ChebyshevFormula(CoordinatewiseFormula):
    def term(self, gap: Vector) -> Vector:
        return abs(gap)

    def combine(self, total: Vector, term: Vector) -> Vector:
        return maximum(total, term)


@record
class EuclideanFormula(PowerFormula):
    def term(self, gap: Vector) -> Vector:
        return gap * gap

    def finish(self, total: Vector) -> Vector:
        return sqrt(total)


@record
class SquaredFormula(EuclideanFormula):
    """Reports the total. The screens still work in Euclidean distance."""

    def distance(self, x: Array, y: Array) -> float:
        return float(number(self.total(x, y, 1.0)))

    def from_total(self, total: Vector) -> Vector:
        return total

    def box_bound(self, queries: Array, tile: int, low: Array, high: Array) -> Vector:
        return self.box_total(queries, tile, low, high)

    def reach(self, limit: float, query: Array, high: Array) -> float:
        return math.sqrt(limit + 1e-300)  # a square that underflowed has lost its size


@record
class SquaredSums(EuclideanFormula):
    """Its total is the squared length of x + y."""

    def gap(self, x: Vector, y: Vector) -> Vector:
        return x + y


@record
class MinkowskiFormula(PowerFormula):
    def term(self, gap: Vector) -> Vector:
        return power(abs(gap), self.power)

    def finish(self, total: Vector) -> Vector:
        return power(total, 1 / self.power)

    def cost(self, columns: int) -> float:
        return 100 + columns * 8


@record
class WholePowerFormula(MinkowskiFormula):
    def term(self, gap: Vector) -> Vector:
        product = size = abs(gap)
        for _ in range(int(self.power) - 1):
            product = product * size
        return product

    def finish(self, total: Vector) -> Vector:
        root = power(total, 1 / self.power)
        # One of Newton's steps brings whole roots out whole.
        return where(root > 0, root + root * ((total / self.term(root) - 1) / self.power), root)

    def cost(self, columns: int) -> float:
        return 100 + columns


@record
class SparseManhattan(SparseFormula):
    def shared(self, x: float, y: float) -> float:
        return max(min(x, y), 0.0) - min(max(x, y), 0.0)  # how far both go the same way from 0

    def from_values(self, x: Array, y: Array, factors: Array, sizes: tuple[float, float]) -> float:
        return ManhattanFormula(factors, 1.0, True, NO_CONSTANTS).distance(x, y)


@record
class SparseEuclidean(SparseFormula):
    def finish(self, difference: Vector, whole: Vector) -> Vector:
        return sqrt(difference)

    def from_values(self, x: Array, y: Array, factors: Array, sizes: tuple[float, float]) -> float:
        return EuclideanFormula(factors, 2.0, True, NO_CONSTANTS).distance(x, y)


@record
class SparseSquared(SparseFormula):
    def from_values(self, x: Array, y: Array, factors: Array, sizes: tuple[float, float]) -> float:
        return SquaredFormula(factors, 2.0, True, NO_CONSTANTS).distance(x, y)


def with_total_sizes(rows: SparseRows, factors: Array | None, term_power: float) -> SparseRows:
    """Each row's size is its total against a row of zeros."""
    values, weighted_values = rows.entries.values, rows.entries.values
    if factors is not None:
        by_entry = factors[rows.entries.columns]
        values, weighted_values = np.where(by_entry > 0, values, 0), values * by_entry
    sizes = rows.reduced(np.add, np.abs(weighted_values) ** term_power)
    return rows.holding(values, np.minimum(sizes, 2 * LARGEST_TOTAL))


@dataclass(frozen=True)
class Norm(Measure):
    weights: Weights = None

    formula: ClassVar[type[CoordinatewiseFormula]]
    sparse_formula: ClassVar[type[SparseFormula] | None] = None
    term_power: ClassVar[float]

    def fit_formula(self, rows: Array, layout: Layout) -> Fit:
        return weighted(self.formula, self.term_power, column_weights(self.weights, layout)), None

    def fit_sparse(self, rows: SparseRows) -> Fit:
        if self.sparse_formula is None:
            return super().fit_sparse(rows)
        factors = (
            None
            if self.weights is None
            else column_weights(self.weights, rows.width) ** (1 / self.term_power)
        )
        return self.sparse_formula.fit(rows, factors), partial(
            with_total_sizes, factors=factors, term_power=self.term_power
        )


def weighted(formula: type[Weighted], term_power: float, weights: Array) -> Weighted:
    """A weight on a term is a factor on its difference."""
    if (weights == 1).all():
        return formula(weights, term_power, weighted=False)
    try:
        factors = np.array([math.pow(weight, 1 / term_power) for weight in weights])
    except OverflowError:
        factors = np.zeros(1)
    if not factors.all():
        raise ValueError(f"With p = {term_power}, these weights are beyond float64. Bring them nearer to 1.")
    return formula(factors, term_power)


class Euclidean(Norm):
    """Straight-line distance: the square root of the sum of squared differences.

    It is right at any offset and magnitude, and exactly 0 between equal rows.

    >>> import nearkin as nk
    >>> nk.distance([1e8 + 3, 4], [1e8, 0], metric=nk.measures.Euclidean())
    5.0
    """

    names = ("euclidean", "l2", "euclid", "eu", "e")
    formula, sparse_formula, term_power = EuclideanFormula, SparseEuclidean, 2.0


class SquaredEuclidean(Norm):
    """The sum of squared differences. It ranks rows as Euclidean does, but breaks the triangle law.

    >>> import nearkin as nk
    >>> nk.distance([3, 4], [0, 0], metric=nk.measures.SquaredEuclidean(weights=[4, 1]))
    52.0
    """

    names = ("sqeuclidean", "sqeuclid", "sqe")
    breaks = frozenset({"triangle"})
    formula, sparse_formula, term_power = SquaredFormula, SparseSquared, 2.0


class Manhattan(Norm):
    """City-block distance: the sum of absolute differences.

    >>> import nearkin as nk
    >>> nk.distance([10, 200], [20, 100], metric=nk.measures.Manhattan())
    110.0
    """

    names = ("manhattan", "cityblock", "l1", "cblock", "cb", "c")
    formula, sparse_formula, term_power = ManhattanFormula, SparseManhattan, 1.0


class Chebyshev(Norm):
    """The largest absolute difference, each times its weight.

    >>> import nearkin as nk
    >>> nk.distance([10, 200], [20, 100], metric=nk.measures.Chebyshev())
    100.0
    """

    names = ("chebyshev", "infinity", "chebychev", "cheby", "cheb", "ch")
    formula, term_power = ChebyshevFormula, 1.0


@dataclass(frozen=True)
class Minkowski(Measure):
    """The p-th root of the sum of absolute differences to the power p, for any p above 0.

    Below 1 it breaks the triangle law. At infinity it is Chebyshev's distance on the columns whose
    weight is not 0.

    >>> import nearkin as nk
    >>> round(nk.distance([0, 3], [3, 0], metric=nk.measures.Minkowski(p=3)), 10)
    3.7797631497
    """

    p: float = 2
    weights: Weights = None

    names = ("minkowski", "p", "pnorm", "mi", "m")

    def __post_init__(self) -> None:
        if not isinstance(self.p, Real) or not self.p > 0:
            raise ValueError(f"p must be a number above 0, not {self.p!r}.")

    @property
    def laws(self) -> frozenset[str]:
        return super().laws - ({"triangle"} if self.p < 1 else set())

    def fit_formula(self, rows: Array, layout: Layout) -> Fit:
        p = float(self.p)
        is_whole = p.is_integer() and p <= _MOST_MULTIPLICATIONS
        special = {1: ManhattanFormula, 2: EuclideanFormula, math.inf: ChebyshevFormula}
        formula = special.get(p, WholePowerFormula if is_whole else MinkowskiFormula)
        return weighted(formula, p, column_weights(self.weights, layout)), None

    def fit_sparse(self, rows: SparseRows) -> Fit:
        same = {1.0: Manhattan, 2.0: Euclidean}.get(self.p)
        return same(self.weights).fit_sparse(rows) if same else super().fit_sparse(rows)
