"""The formula of a distance that combines one term for each column, then finishes the total."""

import math
from typing import NamedTuple

import numpy as np

from nearkin.compiled.decorators import inlined
from nearkin.compiled.strips import STRIP, halves, last_strip, number, strip
from nearkin.compiled.tiles import Array, float64_tile, load
from nearkin.compiled.vectors import Vector, maximum, minimum, where
from nearkin.measures.base import ASK_AGAIN

# Outside these totals, a term may have overflowed or underflowed.
_SMALLEST_TOTAL, _LARGEST_TOTAL = 2.0**-900, 2.0**1000
_LARGEST_SCALE = 2.0**1022


@inlined
def gap_to_box(queries: Array, tile: int, low: Array, high: Array, column: int) -> Vector:
    """How far a tile of queries lies outside a box along one column: 0 inside it, and for a gap."""
    values = load(queries, tile, column)
    return maximum(maximum(low[column] - values, values - high[column]), 0.0)


class NormFormula(NamedTuple):
    """A norm gives ``term``, ``combine`` and ``finish``, on vectors. All the rest follows from them.

    Every STRIP-th column has its own running total, and those are combined in halves. One pair and a
    tile of pairs keep to that same order, and so agree to the last bit.
    """

    factors: Array  # each column's difference is multiplied by its own
    power: float

    def term(self, gap: Vector) -> Vector:
        return gap

    def combine(self, total: Vector, term: Vector) -> Vector:
        return total + term

    def finish(self, total: Vector) -> Vector:
        return total

    def gap(self, x: Vector, y: Vector) -> Vector:
        return x - y

    def reach(self, limit: float) -> float:
        return limit

    def cost(self, columns: int) -> float:
        return 20 + columns / 2

    def total(self, x: Array, y: Array, scale: float) -> Vector:
        """One pair's total, in a vector of one lane."""
        whole = len(x) - len(x) % STRIP
        gaps = self.gap(last_strip(x, whole), last_strip(y, whole)) * last_strip(self.factors, whole)
        totals = self.term(gaps * scale)
        for start in range(0, whole, STRIP):
            gaps = self.gap(strip(x, start), strip(y, start)) * strip(self.factors, start)
            totals = self.combine(totals, self.term(gaps * scale))
        return self.combine(*halves(self.combine(*halves(self.combine(*halves(totals))))))

    def distance(self, x: Array, y: Array) -> float:
        total = self.total(x, y, 1.0)
        if _SMALLEST_TOTAL <= number(total) <= _LARGEST_TOTAL:
            return float(number(self.finish(total)))
        peak = 0.0
        for column in range(len(x)):
            peak = max(peak, abs(np.float64(x[column]) - y[column]) * self.factors[column])
        if peak == 0 or peak == math.inf:
            return peak
        scale = min(1 / peak, _LARGEST_SCALE)  # brings the largest term to about 1
        return float(max(number(self.finish(self.total(x, y, scale))) / scale, peak))

    def column_term(self, x: Array, rows: Array, tile: int, column: int) -> Vector:
        return self.term(self.gap(load(rows, tile, column), x[column]) * self.factors[column])

    def tile_total(self, x: Array, rows: Array, tile: int) -> Vector:
        """What ``total`` gives for each of a tile of pairs. Combining with 0 changes no bit."""
        strips, spare = len(x) // STRIP, len(x) % STRIP
        total = of_half = nothing = float64_tile(0.0)
        for turn in range(STRIP // 2):
            lane = turn // 2 + turn % 2 * 2  # the halves meet in the order 0, 2, 1, 3
            first = self.column_term(x, rows, tile, strips * STRIP + lane) if lane < spare else nothing
            second = (
                self.column_term(x, rows, tile, strips * STRIP + lane + 4) if lane + 4 < spare else nothing
            )
            for at in range(strips):
                first = self.combine(first, self.column_term(x, rows, tile, at * STRIP + lane))
                second = self.combine(second, self.column_term(x, rows, tile, at * STRIP + lane + 4))
            of_half = self.combine(of_half, self.combine(first, second))
            if turn % 2:
                total, of_half = self.combine(total, of_half), nothing
        return total

    def tile_distances(self, x: Array, rows: Array, tile: int) -> Vector:
        total = self.tile_total(x, rows, tile)
        return where((total >= _SMALLEST_TOTAL) & (total <= _LARGEST_TOTAL), self.finish(total), ASK_AGAIN)

    def box_total(self, queries: Array, tile: int, low: Array, high: Array) -> Vector:
        total = float64_tile(0.0)
        for column in range(len(low)):
            total = self.combine(
                total, self.term(gap_to_box(queries, tile, low, high, column) * self.factors[column])
            )
        return where(total >= _SMALLEST_TOTAL, minimum(total, _LARGEST_TOTAL), 0.0)

    def box_bound(self, queries: Array, tile: int, low: Array, high: Array) -> Vector:
        return self.finish(self.box_total(queries, tile, low, high))
