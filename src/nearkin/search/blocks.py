"""Every distance between some queries and some rows, with nothing skipped."""

from typing import Any, cast

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.rows import gather
from nearkin.compiled.tiles import Array, count_tiles, float64_tile, lane_bits, store, tiled_zeros
from nearkin.compiled.vectors import minimum
from nearkin.measures.formulas import (
    ASK_AGAIN,
    BlockFormula,
    Formula,
    MatrixFormula,
    Rows,
    as_plain,
    is_compiled,
)
from nearkin.measures.sparse import SparseFormula
from nearkin.search.inverted import measure_sparse

_CHUNK_VALUES = 2**11  # of rows, that stay in the nearest cache while the queries pass
_GATHER_CYCLES = 1.1  # to lay one value in a tile, which the pairs of its row must repay
_LEAST_ROWS_TO_TILE = 8


@kernel
def _measure_matrices(
    formula: MatrixFormula,
    queries: Array,
    rows: Array,
    ids: Array,
    tiled: Array,
    spare: Array,
    out: Array,
    left: int,
) -> None:
    in_tiles = len(tiled) > 0
    for start in range(0, len(ids), len(spare)):
        chunk = ids[start : start + len(spare)]
        whole, tiles = len(chunk) // TILE, (len(chunk) + TILE - 1) // TILE * in_tiles
        for tile in range(tiles):
            gather(rows, chunk[tile * TILE : (tile + 1) * TILE], tiled, tile)
        for query in range(len(queries)):
            places, least = out[query][left + start :], float64_tile(0.0)
            for tile in range(tiles):
                distances = formula.tile_distances(queries[query], tiled, tile)
                store(places if tile < whole else spare, tile, 0, distances)
                least = minimum(distances, least)
            for at in range(whole * TILE, len(chunk)):
                places[at] = spare[at]
            for at in range(len(chunk) if not in_tiles or lane_bits(least == ASK_AGAIN)[0] else 0):
                if not in_tiles or places[at] == ASK_AGAIN:
                    places[at] = formula.distance(rows[chunk[at]], queries[query])


def measure_block(formula: Any, queries: Rows, rows: Rows, ids: Array, out: Array, left: int = 0) -> None:
    """Write the distance from plain query q to row ``ids[i]`` in ``out[q, left + i]``. Ids are int32."""
    if isinstance(formula, SparseFormula):
        measure_sparse(formula, queries, rows[ids], out, left)
    elif is_compiled(formula):
        columns = rows.shape[1]
        tiles = min(count_tiles(len(ids)), max(1, _CHUNK_VALUES // (TILE * columns)))
        is_repaid = len(queries) * formula.cost(columns) >= _GATHER_CYCLES * columns
        tiled = tiled_zeros(tiles * (is_repaid and len(ids) >= _LEAST_ROWS_TO_TILE), columns, queries.dtype)
        _measure_matrices(
            cast(MatrixFormula, formula), queries, rows, ids, tiled, np.empty(tiles * TILE), out, left
        )
    else:
        cast(BlockFormula, formula).fill(queries, rows[ids], out, left, measure_all)


def measure_all(formula: Formula, queries: Rows, rows: Rows) -> Array:
    """The distance from each query to each row, on this thread."""
    out = np.empty((len(queries), len(rows)))
    measure_block(formula, as_plain(queries), as_plain(rows), np.arange(len(rows), dtype=np.int32), out)
    return out
