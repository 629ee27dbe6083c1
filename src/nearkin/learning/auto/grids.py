"""Manhattan distances between every pair of some points, to about float32's precision, for tuning.

Coordinates start at 0, and |a - b| = a + b - 2 min(a, b). So a query costs nothing on an axis where it is 0,
as it is on all but one of a label's. Points are first rounded to whole numbers. Then that sum cancels
exactly: equal points are at distance 0, and every processor gives the same answer.
"""

from typing import NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.tiles import Array, int32_tile, load, load_at, store, tiled_zeros
from nearkin.compiled.vectors import float32_to_int32, minimum

#: The distance between a grid's furthest corners. Twice as much still fits in 32 bits.
DIAMETER = 10**9


@kernel
def _round_tiles(tiles: Array, grid: "Grid") -> None:
    for tile in range(len(tiles)):
        total = int32_tile(0)
        for field, axis in enumerate(grid.axes):
            whole = float32_to_int32(load(tiles, tile, axis) * grid.scales[field])
            store(grid.tiles, tile, field, whole)
            total += whole
        store(grid.sums, tile, 0, total)


@kernel
def _measure(grid: "Grid", queries: Array, terms: Array, distances: Array) -> None:
    """A query's terms are a count and a sum, and then the place in a tile and the value of each non-zero."""
    for query in range(len(queries)):
        own, count, total = terms[query], 0, 0
        for field, axis in enumerate(grid.axes):
            whole = np.int32(queries[query, axis] * grid.scales[field])
            own[count + 1, 0], own[count + 1, 1] = field * TILE, whole
            count, total = count + int(whole > 0), total + int(whole)
        own[0, 0], own[0, 1] = count, total
    for tile in range(len(grid.tiles)):
        rows = grid.tiles[tile]
        for query in range(len(queries)):
            own, shared = terms[query], int32_tile(0)
            for term in range(own[0, 0]):
                shared += minimum(load_at(rows, own[term + 1, 0]), own[term + 1, 1])
            store(distances[query], tile, 0, load(grid.sums, tile, 0) + own[0, 1] - shared - shared)


class Grid(NamedTuple):
    """Some rows, on the axes that count, in whole numbers of a small unit."""

    axes: Array
    scales: Array
    tiles: Array
    sums: Array
    unit: float

    @classmethod
    def of(cls, tiles: Array, lengths: Array, stretches: Array) -> Self:
        """Rows and queries are float32, and lie on each axis between 0 and its length."""
        axes = np.flatnonzero(stretches * lengths)
        unit = float(stretches @ lengths) / DIAMETER or 1.0
        whole, sums = (tiled_zeros(len(tiles), fields, np.int32) for fields in (len(axes), 1))
        grid = cls(axes, (stretches[axes] / unit).astype(np.float32), whole, sums, unit)
        _round_tiles(tiles, grid)
        return grid

    def measure(self, queries: Array, distances: Array) -> None:
        """Fill a line of int32 for each query, in whole tiles."""
        _measure(self, queries, np.empty((len(queries), len(self.axes) + 1, 2), np.int32), distances)
