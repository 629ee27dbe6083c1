"""The formula of a distance that combines one term for each column, then finishes the total."""

import math
from typing import Any, Final, NamedTuple

import numpy as np

from nearkin.compiled.strips import STRIP, lanes, last_strip, number, single, strip, strip_of
from nearkin.compiled.tiles import Array, float64_tile, load
from nearkin.compiled.vectors import Vector, maximum, minimum, where
from nearkin.measures.formulas import ASK_AGAIN, BOUND_SLACK, BOUND_UNDERFLOW, LARGEST_TOTAL, SMALLEST_TOTAL

NO_CONSTANTS: Final = (0.0, 0.0, 0.0)

_LARGEST_SCALE = 2.0**1022
_NARROW = 4 * STRIP


class CoordinatewiseFormula(NamedTuple):
    """A measure gives ``gap``, ``term``, ``combine`` and ``finish``, on vectors. The rest follows from them.

    One pair and a tile of pairs combine their terms in the same order, and so agree to the last bit.
    Narrow rows go column by column, which suits a tile. In wider rows every STRIP-th column has its own
    running total, which suits a pair. Combining with 0 changes no bit.
    """

    factors: Array  # each column's gap is multiplied by its own
    power: float = 1.0
    weighted: bool = True  # whether any factor may differ from 1
    constants: tuple[float, float, float] = NO_CONSTANTS  # whatever else the measure needs

    def gap(self, x: Vector, y: Vector) -> Vector:
        """It is 0 between zeros, and grows in size as y moves away from x."""
        return x - y

    def term(self, gap: Vector) -> Vector:
        return gap

    def combine(self, total: Vector, term: Vector) -> Vector:
        return total + term

    def finish(self, total: Vector) -> Vector:
        return total

    def reach(self, limit: float, query: Array, high: Array) -> float:
        return limit

    def cost(self, columns: int) -> float:
        return 20 + columns / 2

    def fold(self, total: Vector, terms: Vector) -> Vector:
        for term in lanes(terms):
            total = self.combine(total, term)
        return total

    def total(self, x: Array, y: Array, scale: float) -> Vector:
        """One pair's total, in a vector of one lane."""
        columns = len(self.factors)
        whole = columns - columns % STRIP
        total, totals = single(0.0), strip_of(0.0)
        for start in range(0, whole, STRIP):
            gaps = self.gap(strip(x, start), strip(y, start)) * strip(self.factors, start)
            totals = self.combine(totals, self.term(gaps * scale))
            if columns <= _NARROW:
                total, totals = self.fold(total, totals), strip_of(0.0)
        if whole < columns:
            gaps = self.gap(last_strip(x[:columns], whole), last_strip(y[:columns], whole))
            totals = self.combine(totals, self.term(gaps * last_strip(self.factors, whole) * scale))
        return self.fold(total, totals) if whole < columns or columns > _NARROW else total

    def running_total(
        self, x: Array, rows: Array, tile: int, first: int, stride: int, weighted: bool
    ) -> Vector:
        total, column = float64_tile(0.0), np.uint64(first)
        while column < np.uint64(len(self.factors)):
            gap = self.gap(load(rows, tile, column), x[column])
            total = self.combine(total, self.term(gap * self.factors[column] if weighted else gap))
            column += np.uint64(stride)
        return total

    def stride(self) -> int:
        """Between the columns that share a running total."""
        return 1 if len(self.factors) <= _NARROW else STRIP

    def tile_total(self, x: Array, rows: Array, tile: int) -> Vector:
        """What ``total`` gives for each of a tile of pairs."""
        stride, total = self.stride(), float64_tile(0.0)
        for first in range(stride):
            if self.weighted:  # a loop for each case, since the test would slow the plain one by a fifth
                part = self.running_total(x, rows, tile, first, stride, True)
            else:
                part = self.running_total(x, rows, tile, first, stride, False)
            total = self.combine(total, part) if first else part
        return total

    def box_term(self, values: Any, low: Any, high: Any, column: int) -> Vector:
        """At most the term for any row in a box, since it is that for the box's nearest point."""
        return self.term(self.gap(minimum(maximum(values, low), high), values) * self.factors[column])

    def boxes_total(self, x: Array, boxes: Array, tile: int) -> Vector:
        total = float64_tile(0.0)
        for column in range(len(self.factors)):
            low, high = load(boxes, tile, column), load(boxes, tile, len(x) + column)
            total = self.combine(total, self.box_term(float64_tile(x[column]), low, high, column))
        return total

    def ceiling(self, limit: float, query: Array, high: Array) -> float:
        # The screens' own measure is a root of the total, and one column's term undoes that root.
        reach = self.reach(limit, query, high) * (1 + BOUND_SLACK) + BOUND_UNDERFLOW
        total = number(self.term(single(reach))) * (1 + BOUND_SLACK) + SMALLEST_TOTAL
        return float(total if total <= LARGEST_TOTAL and reach < math.inf else math.inf)

    def box_total(self, queries: Array, tile: int, low: Array, high: Array) -> Vector:
        """For a tile of queries and one box."""
        total = float64_tile(0.0)
        for column in range(len(self.factors)):
            values = load(queries, tile, column)
            total = self.combine(total, self.box_term(values, low[column], high[column], column))
        return where(total >= SMALLEST_TOTAL, minimum(total, LARGEST_TOTAL), 0.0)

    def distance(self, x: Array, y: Array) -> float:
        return float(number(self.finish(self.total(x, y, 1.0))))

    def from_total(self, total: Vector) -> Vector:
        return self.finish(total)

    def tile_distances(self, x: Array, rows: Array, tile: int) -> Vector:
        return self.from_total(self.tile_total(x, rows, tile))

    def box_bound(self, queries: Array, tile: int, low: Array, high: Array) -> Vector:
        return self.finish(self.box_total(queries, tile, low, high))


class PowerFormula(CoordinatewiseFormula):
    """A root of a sum of powers. Where those would overflow or underflow, the gaps are scaled first."""

    def distance(self, x: Array, y: Array) -> float:
        total = self.total(x, y, 1.0)
        if SMALLEST_TOTAL <= number(total) <= LARGEST_TOTAL:
            return float(number(self.finish(total)))
        peak = 0.0
        for column in range(len(self.factors)):
            gap = abs(np.float64(x[column]) - y[column]) * self.factors[column]
            peak = gap if gap > peak else peak
        if peak == 0 or peak == math.inf:
            return peak
        scale = min(1 / peak, _LARGEST_SCALE)  # brings the largest term to about 1
        return float(max(number(self.finish(self.total(x, y, scale))) / scale, peak))

    def from_total(self, total: Vector) -> Vector:
        return where((total >= SMALLEST_TOTAL) & (total <= LARGEST_TOTAL), self.finish(total), ASK_AGAIN)


def ask_again(formula: Any, total: Vector) -> Vector:
    """The ``from_total`` of a formula whose distance takes more than the total."""
    return minimum(total, ASK_AGAIN)
