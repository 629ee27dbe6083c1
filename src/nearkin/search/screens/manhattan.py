"""An 8-bit screen for Manhattan distance.

Each coordinate is clipped to the frame's window and rounded to a code. A point keeps the sum of what
was clipped off, its ``excess``, and of what rounding moved, its ``error``. Along one column, the
distance is at least that between the clipped values plus the difference of the two excesses. So

    |v - u|  >=  |codes_v - codes_u|  -  error_v  -  error_u  +  |excess_v - excess_u|.

As |a - b| = a + b - 2 min(a, b), the inner loop only sums minima, in integers. What belongs to one
point alone is its ``base``, lowered by the rounding of each float32 sum that it meets.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import record
from nearkin.compiled.tiles import (
    Array,
    Panel,
    float32_tile,
    int32_panel,
    int32_tile,
    load,
    spread,
    store,
    tiled_zeros,
)
from nearkin.compiled.vectors import Vector, float32_to_int32, int32_to_float32, maximum, minimum, rounded
from nearkin.compiled.words import WORD, add_minima
from nearkin.search.frames import WINDOW
from nearkin.search.screens.base import EPSILON, drift, widened
from nearkin.search.screens.codes import allocate_words, put_bytes, sum_over_words

_BASE, _EXCESS = range(2)


@record
class ManhattanScreen(NamedTuple):
    codes: Array
    sizes: Array

    @classmethod
    def allocate(cls, tiles: int, columns: int, for_queries: bool) -> Self:
        return cls(allocate_words(tiles, columns), tiled_zeros(tiles, 2, np.float32))

    @classmethod
    def cost(cls, columns: int) -> float:
        return 0.3 + columns / 35

    def encode(self, formula: Any, points: Array, unit: float, tile: int) -> None:
        columns = points.shape[1]
        excess = error = float32_tile(0.0)
        code_sum = int32_tile(0)
        for column in range(columns):
            value = load(points, 0, column)
            clipped = minimum(maximum(value, -WINDOW), WINDOW)
            code = rounded(clipped)
            excess += abs(value - clipped)
            error += abs(clipped - code)
            code_sum += float32_to_int32(code + WINDOW)
            put_bytes(self.codes, tile, column, code + WINDOW)
        base = int32_to_float32(code_sum) * (1 - 16 * EPSILON) - error - (error + excess) * drift(columns)
        store(self.sizes, tile, _BASE, base)
        store(self.sizes, tile, _EXCESS, excess)

    def bar(self, formula: Any, tile: int, reach: Vector) -> Vector:
        columns = WORD * self.codes.shape[1]
        length = load(self.sizes, tile, _EXCESS) + WINDOW * columns
        return widened(reach, length, columns) - load(self.sizes, tile, _BASE)

    def start(self, panel: Panel, segment: int) -> Vector:
        return int32_panel(panel, 0)

    def step(self, sums: Vector, tile: int, probes: Self, panel: Panel, word: int) -> Vector:
        return add_minima(sums, load(self.codes, tile, word), spread(probes.codes, panel, word))

    def sift(self, formula: Any, tile: int, probes: Self, panel: Panel, bars: Vector) -> Vector:
        least = load(self.sizes, tile, _BASE) - 2 * sum_over_words(self, tile, probes, panel)
        return bars - abs(load(self.sizes, tile, _EXCESS) - spread(probes.sizes, panel, _EXCESS)) - least
