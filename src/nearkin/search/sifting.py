"""The inner loop of a screened search: which pairs of a query and a row pass the screen."""

from typing import Any, Final, NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import inlined
from nearkin.compiled.processor import PANEL, TILE
from nearkin.compiled.strips import prefetch
from nearkin.compiled.tiles import (
    CACHE_LINE,
    Array,
    Panel,
    all_negative,
    count_tiles,
    first_lane,
    lane_bits,
    load,
    spread,
    store,
    tiled_zeros,
)
from nearkin.measures.formulas import BoundedFormula
from nearkin.search.screens.base import Screen

#: The most tiles that are sifted before the rows that passed are confirmed.
LONGEST_CHUNK: Final = 256 // TILE

_LINES_PER_PANEL = TILE // 4  # enough for a block of wide queries to fetch a whole tile


class Sieve(NamedTuple):
    """One thread's working space for a block of queries."""

    tiled: Array  # the queries
    active: Array  # the queries that visit the current cell; probes and bars are in this order
    staged: Array  # one tile of those
    points: Array  # and the same in the cell's frame
    probes: Any
    bars: Array
    hits: Array  # the (query, row) pairs that passed the screen
    distances: Array  # of the hits

    @classmethod
    def allocate(cls, screen: Screen, queries: int, columns: int) -> Self:
        tiles = count_tiles(queries)
        most_hits = tiles * TILE * LONGEST_CHUNK * TILE
        return cls(
            tiled=tiled_zeros(tiles, columns, np.float64),
            active=np.empty(tiles * TILE, np.int32),
            staged=tiled_zeros(1, columns, np.float64),
            points=tiled_zeros(1, columns, np.float32),
            probes=screen.allocate(tiles, columns, for_queries=True),
            bars=np.zeros(tiles * TILE, np.float32),
            hits=np.empty((most_hits, 2), np.int32),
            distances=np.empty(most_hits),
        )


@inlined
def renew_bars(
    formula: BoundedFormula,
    queries: Array,
    sieve: Sieve,
    active: int,
    limits: Array,
    high: Array,
    unit: float,
) -> None:
    for slot, query in enumerate(sieve.active[:active]):
        sieve.bars[slot] = formula.reach(limits[query], queries[query], high) * unit
    for tile in range((active + TILE - 1) // TILE):
        store(sieve.bars, tile, 0, sieve.probes.bar(formula, tile, load(sieve.bars, tile, 0)))


@inlined
def _sift_panel(
    formula: BoundedFormula, screen: Screen, tiles: range, ids: Array, sieve: Sieve, panel: Panel, hits: int
) -> int:
    for tile in tiles:
        margins = screen.sift(formula, tile, sieve.probes, panel, spread(sieve.bars, panel, 0))
        if all_negative(margins):
            continue
        for member, lanes in enumerate(lane_bits(margins >= 0)):
            while lanes:
                row = ids[tile * TILE + first_lane(lanes)]
                sieve.hits[hits, 0], sieve.hits[hits, 1] = sieve.active[panel[0] + member], row
                hits += row >= 0
                lanes &= lanes - 1
    return hits


@inlined
def sift(
    formula: BoundedFormula, screen: Any, first: int, last: int, ids: Array, sieve: Sieve, active: int
) -> int:
    """List the hits among the active queries and the tiles from ``first`` to ``last``, and count them."""
    # The tiles after these are fetched from memory a few lines at a time, while these are in use.
    values = screen[0]
    ahead, stop = last * values[0].nbytes, (2 * last - first) * values[0].nbytes
    hits, tiles = 0, range(first, last)
    in_panels = active - active % PANEL
    for slot in range(0, in_panels, PANEL):
        for _ in range(_LINES_PER_PANEL):
            prefetch(values, min(ahead, stop))
            ahead += CACHE_LINE
        hits = _sift_panel(formula, screen, tiles, ids, sieve, (slot, slot + 1, slot + 2, slot + 3), hits)
    for slot in range(in_panels, active):
        hits = _sift_panel(formula, screen, tiles, ids, sieve, (slot,), hits)
    return hits
