"""Manhattan distances between every pair of some points, to about float32's precision, for tuning.

Coordinates start at 0, and |a - b| = a + b - 2 min(a, b). So a query costs nothing on an axis where it is 0,
as it is on all but one of a label's. Points are first rounded to whole numbers. Then that sum cancels
exactly: equal points are at distance 0, and every processor gives the same answer.

An axis on which many points share some other value is folded there, into a field for what lies above and one
for what lies below. The distances are the same, and a query at that value costs nothing either.
"""

from typing import NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.tiles import Array, int32_tile, load, load_at, store, tiled_zeros
from nearkin.compiled.vectors import float32_to_int32, maximum, minimum

#: The distance between a grid's furthest corners. Twice as much still fits in 32 bits.
DIAMETER = 10**9

_GLANCE, _LEAST_SHARE_TO_FOLD = 63, 0.2


@kernel
def _round_tiles(tiles: Array, grid: "Grid") -> None:
    for tile in range(len(tiles)):
        total = int32_tile(0)
        for field, axis in enumerate(grid.axes):
            whole = float32_to_int32(load(tiles, tile, axis) * grid.scales[field])
            above = maximum(whole - grid.folds[field], int32_tile(0))
            store(grid.tiles, tile, field, above)
            total += above
            if grid.folds[field]:
                below = above - whole + grid.folds[field]
                store(grid.tiles, tile, grid.fields_below[field], below)
                total += below
        store(grid.sums, tile, 0, total)


@kernel
def _measure(grid: "Grid", queries: Array, terms: Array, distances: Array) -> None:
    """A query's terms are a count and a sum, and then the place in a tile and the value of each non-zero."""
    for query in range(len(queries)):
        own, count, total = terms[query], 0, 0
        for field, axis in enumerate(grid.axes):
            offset = int(np.int32(queries[query, np.uint64(axis)] * grid.scales[field]) - grid.folds[field])
            place = field + (grid.fields_below[field] - field) * (offset < 0)
            own[np.uint64(count + 1), 0], own[np.uint64(count + 1), 1] = place * TILE, abs(offset)
            count, total = count + int(offset != 0), total + abs(offset)
        own[0, 0], own[0, 1] = count, total
    for tile in range(len(grid.tiles)):
        rows = grid.tiles[tile]
        for query in range(len(queries)):
            own, shared = terms[query], int32_tile(0)
            for term in range(own[0, 0]):
                shared += minimum(load_at(rows, own[term + 1, 0]), own[term + 1, 1])
            store(distances[query], tile, 0, load(grid.sums, tile, 0) + own[0, 1] - shared - shared)


def usual_values(points: Array) -> Array:
    """For each axis, a value that many points share, or else 0. It bears only on speed."""
    some = points[:: max(1, len(points) // _GLANCE)]
    middles = np.sort(some, axis=0)[len(some) // 2]
    return np.where((some == middles).mean(axis=0) >= _LEAST_SHARE_TO_FOLD, middles, 0)


class Grid(NamedTuple):
    """Some rows, on the axes that count, in whole numbers of a small unit."""

    axes: Array
    scales: Array
    folds: Array
    fields_below: Array
    tiles: Array
    sums: Array
    unit: float

    @classmethod
    def of(cls, tiles: Array, lengths: Array, usual: Array, stretches: Array) -> Self:
        """Rows and queries are float32, and lie on each axis between 0 and its length."""
        axes = np.flatnonzero(stretches * lengths)
        unit = float(stretches @ lengths) / DIAMETER or 1.0
        scales = (stretches[axes] / unit).astype(np.float32)
        folds = (usual[axes] * scales).astype(np.int32)
        fields_below = len(axes) - 1 + (folds > 0).cumsum()
        width = len(axes) + int(np.count_nonzero(folds))
        whole, sums = (tiled_zeros(len(tiles), fields, np.int32) for fields in (width, 1))
        grid = cls(axes, scales, folds, fields_below, whole, sums, unit)
        _round_tiles(tiles, grid)
        return grid

    def measure(self, queries: Array, distances: Array) -> None:
        """Fill a line of int32 for each query, in whole tiles."""
        _measure(self, queries, np.empty((len(queries), len(self.axes) + 1, 2), np.int32), distances)
