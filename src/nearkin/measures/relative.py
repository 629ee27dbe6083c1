"""Distances whose terms depend on how two values compare, and not on their difference alone."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from nearkin.compiled.decorators import record
from nearkin.compiled.powers import log2
from nearkin.compiled.strips import number
from nearkin.compiled.tiles import Array
from nearkin.compiled.vectors import Vector, indicator, maximum, sqrt, where
from nearkin.measures.base import Fit, Measure
from nearkin.measures.coordinatewise import CoordinatewiseFormula
from nearkin.measures.inputs import Layout, origins, refuse_negatives, with_origins
from nearkin.measures.norms import ManhattanFormula, weighted
from nearkin.measures.preparation import AsGiven, Prepare, divide, has_no_negative, peak_of
from nearkin.measures.weights import Weights, column_weights

__all__ = ["Canberra", "JensenShannon"]

# (1 + r) ln(1 + r) + (1 - r) ln(1 - r) is the sum of these, times r**2, r**4 and so on.
_SERIES = tuple(1 / (k * (2 * k - 1)) for k in range(1, 17))
_TERMS, _SMALL_CONTRAST = 11, 0.2  # below this contrast, so many terms give every digit
_SERIES_TAIL = sum(_SERIES[4:])
# Rounding can leave rows of the same proportions this far apart. They count as exact matches.
_RESIDUE = 1e-31


class RelativeFormula(CoordinatewiseFormula):
    """A gap follows from two values' size, |x| + |y|, and their contrast, |x - y| / size."""

    def least_gap(self, size: Vector, contrast: Vector) -> Vector:
        """For screens: at most the gap, apart from relative rounding. It grows with both."""
        return contrast


@record
class CanberraFormula(RelativeFormula):
    def gap(self, x: Vector, y: Vector) -> Vector:
        shrink = 1 - 0.5 * indicator(maximum(abs(x), abs(y)) > 1)  # so that no sum overflows
        x, y = x * shrink, y * shrink
        return maximum(abs(x - y) / (abs(x) + abs(y)), 0.0)  # 0 for 0 / 0

    def cost(self, columns: int) -> float:
        return 20 + columns * 1.5


@record
class JensenShannonFormula(RelativeFormula):
    """The total is the divergence in natural units, and the first constant the logarithm of the base."""

    def gap(self, x: Vector, y: Vector) -> Vector:
        size = x + y
        contrast = maximum(abs(x - y) / size, 0.0)
        square = contrast * contrast
        series = square * _SERIES[_TERMS - 1]
        for k in range(_TERMS - 2, -1, -1):
            series = (series + _SERIES[k]) * square
        logs = (1 + contrast) * log2(1 + contrast) + (1 - contrast) * log2(1 - contrast)
        return size * 0.25 * where(contrast < _SMALL_CONTRAST, series, logs * math.log(2))

    def least_gap(self, size: Vector, contrast: Vector) -> Vector:
        square = contrast * contrast
        fourth = square * square
        sixteenth = (fourth * fourth) * (fourth * fourth)
        series = square * (1 + square * _SERIES[1] + fourth * (_SERIES[2] + square * _SERIES[3]))
        return size * 0.25 * (series + sixteenth * sixteenth * _SERIES_TAIL)

    def finish(self, total: Vector) -> Vector:
        return where(total > _RESIDUE, sqrt(total / self.constants[0]), 0.0)

    def reach(self, limit: float, query: Array, high: Array) -> float:
        return limit * limit * self.constants[0] + _RESIDUE

    def cost(self, columns: int) -> float:
        return 60 + columns * 8


@record
class _Shares(NamedTuple):
    width: int
    sums: ManhattanFormula
    zeros: Array

    def prepare(self, row: Array, out: Array) -> bool:
        divide(row, peak_of(row), out)
        total = number(self.sums.total(out, self.zeros, 1.0))
        divide(out, total, out)
        return bool(total > 0 and has_no_negative(row))


@dataclass(frozen=True)
class Canberra(Measure):
    """The sum of |x - y| / (|x| + |y|), each times its weight. A column where both rows have 0 adds nothing.

    >>> import nearkin as nk
    >>> nk.distance([1, 0, 1000], [3, 0, 3000], metric=nk.measures.Canberra())
    1.0
    """

    weights: Weights = None

    names = ("canberra",)

    def fit_formula(self, rows: Array, layout: Layout) -> Fit:
        taken = origins(layout)
        formula = weighted(CanberraFormula, 1.0, column_weights(self.weights, layout))
        return formula, None if taken is None else Prepare(AsGiven(rows.shape[1]), taken)


@dataclass(frozen=True)
class JensenShannon(Measure):
    """The square root of the Jensen-Shannon divergence between two rows, each divided by its sum.

    Values must be 0 or more, and not all 0 in any row. With ``base=2`` it runs from 0 to 1.

    >>> import nearkin as nk
    >>> nk.distance([5, 0], [0, 1], metric=nk.measures.JensenShannon(base=2))
    1.0
    """

    base: float = math.e

    names = ("jensenshannon", "js")
    breaks = frozenset({"identity"})

    def __post_init__(self) -> None:
        if not isinstance(self.base, Real) or not 1 < self.base < math.inf:
            raise ValueError(f"base must be a number above 1, such as 2, not {self.base!r}.")

    def check(self, rows: Array, layout: Layout) -> None:
        super().check(rows, layout)
        refuse_negatives(rows, layout, self.name)
        if not (filled := with_origins(rows, layout).any(axis=1)).all():
            raise ValueError(
                f"Row {filled.argmin()} is all zeros, so it has no proportions for {self.name} distance. "
                'Leave it out, or use metric="braycurtis".'
            )

    def fit_formula(self, rows: Array, layout: Layout) -> Fit:
        ones = np.ones(rows.shape[1])
        formula = JensenShannonFormula(ones, 1.0, False, (math.log(self.base), 0.0, 0.0))
        return formula, Prepare(_Shares(len(ones), ManhattanFormula(ones), ones * 0), origins(layout))
