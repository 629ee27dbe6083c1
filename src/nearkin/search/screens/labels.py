"""An 8-bit screen for the weight of the columns whose labels differ.

Equal labels get equal codes, and weights are rounded down, so the sum can only be too small.
"""

from typing import NamedTuple, Self

from nearkin.compiled.decorators import record
from nearkin.compiled.tiles import Array, Panel, float32_tile, int32_panel, load, spread
from nearkin.compiled.vectors import Vector, int32_to_float32, minimum
from nearkin.compiled.words import WORD, add_products, as_bytes, as_words
from nearkin.measures.matching import MismatchFormula
from nearkin.search.frames import WINDOW
from nearkin.search.screens.base import drift
from nearkin.search.screens.codes import allocate_words, put_bytes, sum_over_words

_SCATTER = 0x2545F491  # the top byte of a product with it depends on every bit


@record
class LabelScreen(NamedTuple):
    codes: Array
    weights: Array  # of queries only

    @classmethod
    def allocate(cls, tiles: int, columns: int, for_queries: bool) -> Self:
        return cls(allocate_words(tiles, columns), allocate_words(tiles * for_queries, columns))

    @classmethod
    def cost(cls, columns: int) -> float:
        return 0.2 + columns / 30

    def encode(self, formula: MismatchFormula, points: Array, unit: float, tile: int) -> None:
        for column in range(points.shape[1]):
            bits = as_words(load(points, 0, column) + 0.0)  # -0 is 0
            put_bytes(self.codes, tile, column, int32_to_float32((bits ^ bits >> 16) * _SCATTER >> 24))
            if len(self.weights):
                put_bytes(
                    self.weights, tile, column, float32_tile(int(min(formula.factors[column] * unit, WINDOW)))
                )

    def bar(self, formula: MismatchFormula, tile: int, reach: Vector) -> Vector:
        return reach * (1 + drift(WORD * self.codes.shape[1]))

    def start(self, panel: Panel, segment: int) -> Vector:
        return int32_panel(panel, 0)

    def step(self, sums: Vector, tile: int, probes: Self, panel: Panel, word: int) -> Vector:
        differences = as_bytes(load(self.codes, tile, word) ^ spread(probes.codes, panel, word))
        return add_products(sums, as_words(minimum(differences, 1)), spread(probes.weights, panel, word))

    def sift(self, formula: MismatchFormula, tile: int, probes: Self, panel: Panel, bars: Vector) -> Vector:
        return bars - sum_over_words(self, tile, probes, panel)
