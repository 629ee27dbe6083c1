"""The widest screen for any norm: its own terms, in float32."""

from typing import NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import record
from nearkin.compiled.tiles import Array, Panel, float32_panel, float32_tile, load, spread, store, tiled_zeros
from nearkin.compiled.vectors import Vector
from nearkin.measures.coordinatewise import CoordinatewiseFormula
from nearkin.search.screens.base import widened


@record
class FloatScreen(NamedTuple):
    values: Array
    lengths: Array  # of queries only

    @classmethod
    def allocate(cls, tiles: int, columns: int, for_queries: bool) -> Self:
        return cls(tiled_zeros(tiles, columns, np.float32), tiled_zeros(tiles * for_queries, 1, np.float32))

    @classmethod
    def cost(cls, columns: int) -> float:
        return 0.1 + columns / 10

    def encode(self, formula: CoordinatewiseFormula, points: Array, unit: float, tile: int) -> None:
        total = float32_tile(0.0)
        for column in range(points.shape[1]):
            value = load(points, 0, column)
            store(self.values, tile, column, value)
            total = formula.combine(total, formula.term(value))
        if len(self.lengths):
            store(self.lengths, tile, 0, formula.finish(total))

    def bar(self, formula: CoordinatewiseFormula, tile: int, reach: Vector) -> Vector:
        # The drift inside ``widened`` is enough for the rounding of the total in ``sift``.
        return formula.term(widened(reach, load(self.lengths, tile, 0), self.values.shape[1]))

    def sift(
        self, formula: CoordinatewiseFormula, tile: int, probes: Self, panel: Panel, bars: Vector
    ) -> Vector:
        total = float32_panel(panel, 0.0)
        for column in range(self.values.shape[1]):
            gap = load(self.values, tile, column) - spread(probes.values, panel, column)
            total = formula.combine(total, formula.term(gap))
        return bars - total
