"""Two screens for Gower's distance: 8-bit and float32.

In Gower's frame the gap between two numbers is their weighted term times the frame's unit, levels
keep their codes, and a gap is NaN. Neither screen divides: a row is within reach only if its numerator is at
most the reach times its denominator. Nominal codes that merge in a byte or in float32 only lower
the numerator. A denominator never falls below TINY, so an infinite reach passes every row.
"""

from typing import NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import record
from nearkin.compiled.tiles import (
    Array,
    Panel,
    all_negative,
    float32_panel,
    float32_tile,
    int32_panel,
    load,
    spread,
    store,
    tiled_zeros,
)
from nearkin.compiled.vectors import Vector, maximum, minimum, rounded, where
from nearkin.compiled.words import WORD, add_products, as_bytes, as_words
from nearkin.measures.gower import GowerFormula
from nearkin.search.frames import WINDOW
from nearkin.search.screens.base import EPSILON, TINY, drift
from nearkin.search.screens.codes import allocate_words, put_bytes, sum_over_words

_LARGEST_LEVEL = 2.0**30  # converts to an integer
_ERROR, _WEIGHT, _PRESENCES = range(3)


@record
class GowerByteScreen(NamedTuple):
    """One step serves every kind of column: min(|row's code - query's code|, cap) * factor.

    A row's gate is the cap: WINDOW for a number, 1 for a level. A query's gate is the factor: 1 for a
    number, the cost of a mismatch, rounded down, for a level. A gap has gate 0. Clipping
    numbers to the window never widens their difference, and rounding them changes the sum by at most
    the two errors. The denominator is at most the lesser of the two rows' weights of symmetric columns
    with a value, plus both rows' weights of asymmetric columns with a 1.
    """

    codes: Array
    gates: Array
    sizes: Array
    for_queries: bool

    @classmethod
    def allocate(cls, tiles: int, columns: int, for_queries: bool) -> Self:
        sizes = tiled_zeros(tiles, 3, np.float32)
        return cls(allocate_words(tiles, columns), allocate_words(tiles, columns), sizes, for_queries)

    @classmethod
    def cost(cls, columns: int) -> float:
        return 0.3 + columns / 20

    def encode(self, formula: GowerFormula, points: Array, unit: float, tile: int) -> None:
        columns = points.shape[1]
        error = float32_tile(columns * WINDOW * EPSILON)  # from rounding the points to float32
        weight = float32_tile(TINY)
        presences = nothing = float32_tile(0.0)
        for column in range(columns):
            value = load(points, 0, column)
            if formula.nominal[column]:
                code = minimum(maximum(value, 0), _LARGEST_LEVEL)
                gate = int(min(unit * formula.weights[column], WINDOW)) if self.for_queries else 1
            else:
                clipped = minimum(maximum(value, 0), WINDOW)
                code = rounded(clipped)
                error += abs(clipped - code)
                gate = 1 if self.for_queries else WINDOW
            present = value == value
            if formula.asymmetric[column]:
                presences += where(value > 0, formula.weights[column], nothing)
            else:
                weight += where(present, formula.weights[column], nothing)
            put_bytes(self.codes, tile, column, code)
            put_bytes(self.gates, tile, column, where(present, gate, nothing))
        store(self.sizes, tile, _ERROR, error * (1 + drift(columns)))
        store(self.sizes, tile, _WEIGHT, weight)
        store(self.sizes, tile, _PRESENCES, presences)

    def bar(self, formula: GowerFormula, tile: int, reach: Vector) -> Vector:
        return reach * (1 + drift(WORD * self.codes.shape[1]))

    def start(self, panel: Panel, segment: int) -> Vector:
        return int32_panel(panel, 0)

    def step(self, sums: Vector, tile: int, probes: Self, panel: Panel, word: int) -> Vector:
        gap = abs(as_bytes(load(self.codes, tile, word)) - as_bytes(spread(probes.codes, panel, word)))
        capped = as_words(minimum(gap, as_bytes(load(self.gates, tile, word))))
        return add_products(sums, capped, spread(probes.gates, panel, word))

    def sift(self, formula: GowerFormula, tile: int, probes: Self, panel: Panel, bars: Vector) -> Vector:
        least = sum_over_words(self, tile, probes, panel) - load(self.sizes, tile, _ERROR)
        counted = minimum(load(self.sizes, tile, _WEIGHT), spread(probes.sizes, panel, _WEIGHT))
        counted += load(self.sizes, tile, _PRESENCES) + spread(probes.sizes, panel, _PRESENCES)
        return bars * counted + spread(probes.sizes, panel, _ERROR) - least


@record
class GowerFloatScreen(NamedTuple):
    """The formula itself. The numerator is a Manhattan distance, and has the allowance of ``widened``."""

    values: Array
    errors: Array  # of queries only
    mismatches: Array  # for queries: what a mismatch in each column costs in the current frame

    @classmethod
    def allocate(cls, tiles: int, columns: int, for_queries: bool) -> Self:
        errors = tiled_zeros(tiles * for_queries, 1, np.float32)
        return cls(tiled_zeros(tiles, columns, np.float32), errors, np.zeros(columns, np.float32))

    @classmethod
    def cost(cls, columns: int) -> float:
        return 0.2 + columns / 4

    def encode(self, formula: GowerFormula, points: Array, unit: float, tile: int) -> None:
        length = float32_tile(0.0)
        for column in range(points.shape[1]):
            value = load(points, 0, column)
            store(self.values, tile, column, value)
            if formula.nominal[column]:
                self.mismatches[column] = unit * formula.weights[column]
            else:
                length += maximum(abs(value), 0)
        if len(self.errors):
            store(self.errors, tile, 0, length * (2 * EPSILON) + TINY)

    def bar(self, formula: GowerFormula, tile: int, reach: Vector) -> Vector:
        return reach * (1 + 2 * drift(self.values.shape[1]))  # one drift for each of the two sums

    def sift(self, formula: GowerFormula, tile: int, probes: Self, panel: Panel, bars: Vector) -> Vector:
        total = nothing = float32_panel(panel, 0.0)
        most_counted = np.float32(TINY)
        for column in range(self.values.shape[1]):
            gap = abs(load(self.values, tile, column) - spread(probes.values, panel, column))
            total += (
                where(gap > 0, probes.mismatches[column], nothing)
                if formula.nominal[column]
                else maximum(gap, 0)
            )
            most_counted += np.float32(formula.weights[column])
        total -= spread(probes.errors, panel, 0)
        margins = bars * most_counted - total
        if all_negative(margins):  # whatever the denominators
            return margins
        counted = float32_panel(panel, TINY)
        for column in range(self.values.shape[1]):
            both = load(self.values, tile, column) + spread(probes.values, panel, column)
            counted += where(
                both > 0 if formula.asymmetric[column] else both == both, formula.weights[column], nothing
            )
        return bars * counted - total
