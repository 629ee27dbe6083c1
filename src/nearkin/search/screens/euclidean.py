"""An 8-bit screen for Euclidean distance, by way of dot products.

Each point v is kept as ``scale * codes``, which misses it by a vector of length ``error``. Let
``outer`` be its length plus that error, and ``slack`` be sqrt(error^2 / c + c outer^2), for any c > 0.
By Cauchy-Schwarz, once for each line,

    v . u  <=  scale_v scale_u (codes_v . codes_u)  +  error_v outer_u  +  outer_v error_u
           <=  scale_v scale_u (codes_v . codes_u)  +  slack_v slack_u,

and so |v - u|^2 / 2 = |v|^2 / 2 + |u|^2 / 2 - v . u has a lower bound. The lengths are rounded in the
safe direction by ``drift``. The few roundings that remain are each of a term below 8 (|v|^2 + |u|^2),
and the spare part of the drift on the squared lengths covers them.

The test is divided through by scale_u, which leaves one multiplication to wait for the dot product. So
a query keeps 1 / scale and slack / scale.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import record
from nearkin.compiled.processor import PATH
from nearkin.compiled.tiles import Array, Panel, float32_tile, int32_tile, load, spread, store, tiled_zeros
from nearkin.compiled.vectors import Vector, maximum, rounded, sqrt
from nearkin.compiled.words import WORD, add_products, as_bytes, as_words
from nearkin.search.screens.base import drift, widened
from nearkin.search.screens.codes import SEGMENT, allocate_words, put_bytes, sum_over_words

# A row's codes are raised by the largest code to make them unsigned. Without VNNI, sums have 16 bits:
# - one step adds at most 2 * 180 * 90, which is below 2**15;
# - the 32 codes that share a sum are at most 178 long before rounding, and 181 after it. So their dot
#   product is at most 181**2, which is below 2**15 too.
_LARGEST_CODE, _LONGEST_HALF = (127, math.inf) if PATH.has_vnni else (90, 178.0)
_RAISE_WORD = _LARGEST_CODE * 0x01010101

# A value whose square underflows gets code 0, and no squared length divided by a scale overflows.
_SMALLEST_SCALE = 1e-7

_USUAL_ERROR = 0.01  # c above: the bound is tightest for points whose error is this share of their length
_SCALE, _HALF_SQUARE, _SLACK = range(3)


@record
class EuclideanScreen(NamedTuple):
    codes: Array
    sizes: Array
    starts: Array  # of queries only: for each segment, what cancels the raise in the rows' codes

    @classmethod
    def allocate(cls, tiles: int, columns: int, for_queries: bool) -> Self:
        starts = tiled_zeros(tiles * for_queries, -(-columns // (WORD * SEGMENT)), np.int32)
        return cls(allocate_words(tiles, columns), tiled_zeros(tiles, 3, np.float32), starts)

    @classmethod
    def cost(cls, columns: int) -> float:
        return 0.4 + columns / 50

    def encode(self, formula: Any, points: Array, unit: float, tile: int) -> None:
        columns = points.shape[1]
        peak = square = longest = float32_tile(0.0)
        for first in range(0, columns, WORD * SEGMENT):
            front = back = float32_tile(0.0)
            for column in range(first, min(first + WORD * SEGMENT, columns)):
                value = load(points, 0, column)
                peak = maximum(peak, abs(value))
                if column % WORD < 2:
                    front += value * value
                else:
                    back += value * value
            longest = maximum(longest, maximum(front, back))
            square += front + back
        scale = maximum(maximum(peak / _LARGEST_CODE, sqrt(longest) / _LONGEST_HALF), _SMALLEST_SCALE)

        for_queries = len(self.starts) > 0
        per_step = 1 / scale
        missed = float32_tile(0.0)
        for column in range(columns):
            steps = load(points, 0, column) * per_step
            code = rounded(steps)
            missed += (steps - code) * (steps - code)
            put_bytes(self.codes, tile, column, code + (0 if for_queries else _LARGEST_CODE))

        error = sqrt(missed) * scale * (1 + drift(columns))
        outer = sqrt(square) * (1 + drift(columns)) + error
        slack = sqrt(error * error / _USUAL_ERROR + outer * outer * _USUAL_ERROR)
        store(self.sizes, tile, _SCALE, per_step if for_queries else scale)
        store(self.sizes, tile, _SLACK, slack * per_step if for_queries else slack)
        store(self.sizes, tile, _HALF_SQUARE, square * (0.5 - 0.5 * drift(columns)))

        words = self.codes.shape[1]
        for first in range(0, words if for_queries else 0, SEGMENT):
            start = int32_tile(0)
            for word in range(first, min(first + SEGMENT, words)):
                negated = as_words(0 - as_bytes(load(self.codes, tile, word)))
                start = add_products(start, _RAISE_WORD, negated)
            store(self.starts, tile, first // SEGMENT, start)

    def bar(self, formula: Any, tile: int, reach: Vector) -> Vector:
        half_square = load(self.sizes, tile, _HALF_SQUARE)
        radius = widened(reach, 2 * sqrt(half_square), WORD * self.codes.shape[1])
        return (0.5 * radius * radius - half_square) * load(self.sizes, tile, _SCALE)

    def start(self, panel: Panel, segment: int) -> Vector:
        return spread(self.starts, panel, segment)

    def step(self, sums: Vector, tile: int, probes: Self, panel: Panel, word: int) -> Vector:
        return add_products(sums, load(self.codes, tile, word), spread(probes.codes, panel, word))

    def sift(self, formula: Any, tile: int, probes: Self, panel: Panel, bars: Vector) -> Vector:
        dot = sum_over_words(self, tile, probes, panel)
        margin = bars - load(self.sizes, tile, _HALF_SQUARE) * spread(probes.sizes, panel, _SCALE)
        margin += load(self.sizes, tile, _SLACK) * spread(probes.sizes, panel, _SLACK)
        return margin + dot * load(self.sizes, tile, _SCALE)
