"""A float32 screen for any term that grows with the gap, with no need of the triangle law.

Rounding moves the points v and u by at most e = EPSILON / 2 of themselves, so the true gap along a
column is at least |v - u| (1 - 3 e) - 2 e |u|. The screen lowers each gap by more than that, divides
it by the reach, and passes a row if the terms add up to at most 1. So a high power overflows only for
a row that is out of reach.
"""

from typing import NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import record
from nearkin.compiled.powers import FLOAT32_ERROR
from nearkin.compiled.tiles import Array, Panel, float32_panel, load, spread, store, tiled_zeros
from nearkin.compiled.vectors import Vector, maximum
from nearkin.measures.coordinatewise import CoordinatewiseFormula
from nearkin.search.screens.base import EPSILON, TINY, drift


@record
class TermScreen(NamedTuple):
    values: Array
    errors: Array  # of queries only

    @classmethod
    def allocate(cls, tiles: int, columns: int, for_queries: bool) -> Self:
        return cls(
            tiled_zeros(tiles, columns, np.float32), tiled_zeros(tiles * for_queries, columns, np.float32)
        )

    @classmethod
    def cost(cls, columns: int) -> float:
        return 0.1 + columns

    def encode(self, formula: CoordinatewiseFormula, points: Array, unit: float, tile: int) -> None:
        for column in range(points.shape[1]):
            value = load(points, 0, column)
            store(self.values, tile, column, value)
            if len(self.errors):
                store(self.errors, tile, column, abs(value) * (2 * EPSILON) + TINY)

    def bar(self, formula: CoordinatewiseFormula, tile: int, reach: Vector) -> Vector:
        return (1 - 16 * EPSILON - FLOAT32_ERROR) / (reach + TINY)

    def sift(
        self, formula: CoordinatewiseFormula, tile: int, probes: Self, panel: Panel, bars: Vector
    ) -> Vector:
        columns = self.values.shape[1]
        total = float32_panel(panel, 0.0)
        for column in range(columns):
            gap = abs(load(self.values, tile, column) - spread(probes.values, panel, column))
            total += formula.term(maximum(gap - spread(probes.errors, panel, column), 0) * bars)
        return 1 + FLOAT32_ERROR + drift(columns) - total
