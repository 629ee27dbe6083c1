"""A float32 screen for gaps that follow from two values' size and contrast. Its frames leave 0 where it is.

Rounding moves each value by at most e = EPSILON / 2 of itself, and so their contrast by at most 2 e.
Working it out adds 4 e, and the screen takes off far more than both. Clamping a huge value, or adding TINY
to a size that may have underflowed, only lowers a contrast. What is left are relative errors, within drift.
"""

from typing import NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import record
from nearkin.compiled.tiles import Array, Panel, float32_panel, load, spread, store, tiled_zeros
from nearkin.compiled.vectors import Vector, maximum
from nearkin.measures.relative import RelativeFormula
from nearkin.search.screens.base import EPSILON, TINY, drift


@record
class RelativeScreen(NamedTuple):
    values: Array
    weights: Array  # for queries: each column's, in the frame's unit

    @classmethod
    def allocate(cls, tiles: int, columns: int, for_queries: bool) -> Self:
        return cls(tiled_zeros(tiles, columns, np.float32), np.zeros(columns, np.float32))

    @classmethod
    def cost(cls, columns: int) -> float:
        return 0.1 + columns / 2

    def encode(self, formula: RelativeFormula, points: Array, unit: float, tile: int) -> None:
        for column in range(points.shape[1]):
            store(self.values, tile, column, load(points, 0, column))
            self.weights[column] = formula.factors[column] * unit

    def bar(self, formula: RelativeFormula, tile: int, reach: Vector) -> Vector:
        return reach * (1 + drift(self.values.shape[1])) + TINY

    def sift(self, formula: RelativeFormula, tile: int, probes: Self, panel: Panel, bars: Vector) -> Vector:
        total = float32_panel(panel, 0.0)
        for column in range(self.values.shape[1]):
            row, query = load(self.values, tile, column), spread(probes.values, panel, column)
            size = abs(row) + abs(query)
            contrast = maximum(abs(row - query) / (size + TINY) - 8 * EPSILON, 0.0)
            total += formula.least_gap(size, contrast) * probes.weights[column]
        return bars - total
