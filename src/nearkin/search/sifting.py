"""The inner loop of a screened search: which pairs of a query and a row pass the screen.

A query with no limit yet would pass every row. So it first *scouts*: of some rows, it takes the few that
the screen finds nearest, and their distances give it a limit. Only speed depends on which those are.
"""

from typing import Any, Final, NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import inlined, outlined
from nearkin.compiled.processor import PANEL, TILE
from nearkin.compiled.ranks import lane_numbers, rank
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
    split,
    spread,
    store,
    tiled_zeros,
)
from nearkin.compiled.vectors import Vector, maximum, minimum
from nearkin.compiled.words import as_words
from nearkin.measures.formulas import BoundedFormula
from nearkin.search.screens.base import Screen

#: The most tiles that are sifted before the rows that passed are confirmed.
LONGEST_CHUNK: Final = 256 // TILE

#: Scouted rows are dealt to so many heats, and the best of the heats' winners are taken.
HEATS: Final = 64
MOST_SCOUTED: Final = 2**12

#: Fewer rows are not scouted. Most would then pass, so a screen of so few is slower than none.
LEAST_SCOUTED: Final = 2 * HEATS

_SCOUTING_REACH = 0.1  # in a frame's units: nearly nothing, but some screens divide by it
_NO_WINNER = 2**31 - 1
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
    winners: Array  # for each query of a panel, and each heat: how far its best row is, then which that is
    places: Array  # of one query's winners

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
            winners=np.full((PANEL, HEATS), _NO_WINNER, np.int32),
            places=np.empty(HEATS, np.int32),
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
    is_scouting: bool,
) -> None:
    for slot, query in enumerate(sieve.active[:active]):
        reach = formula.reach(limits[query], queries[query], high) * unit
        sieve.bars[slot] = _SCOUTING_REACH if is_scouting else reach
    for tile in range((active + TILE - 1) // TILE):
        store(sieve.bars, tile, 0, sieve.probes.bar(formula, tile, load(sieve.bars, tile, 0)))


@inlined
def _run_heats(margins: Vector, tile: int, winners: Array) -> None:
    """The tile is counted from the first that is scouted."""
    for member, own in enumerate(split(margins)):
        bits = as_words(maximum(0 - own, 0))  # which order as the floats do
        entries = (bits & -MOST_SCOUTED) | (lane_numbers(bits) + tile * TILE)
        heats = tile % (HEATS // TILE)
        store(winners[member], heats, 0, minimum(entries, load(winners[member], heats, 0)))


@outlined
def _take_winners(winners: Array, wanted: int, ids: Array, query: int, sieve: Sieve, hits: int) -> None:
    rank(winners, HEATS, sieve.places)
    for heat in range(HEATS):  # the losers go to the spare end of the query's hits, which saves a branch
        hit = hits + min(sieve.places[heat], wanted)
        sieve.hits[hit, 0], sieve.hits[hit, 1] = query, ids[winners[heat] & (MOST_SCOUTED - 1)]
        winners[heat] = _NO_WINNER


@inlined
def _sift_panel(
    formula: BoundedFormula,
    screen: Screen,
    tiles: range,
    ids: Array,
    sieve: Sieve,
    panel: Panel,
    wanted: int,
    hits: int,
) -> int:
    for tile in tiles:
        margins = screen.sift(formula, tile, sieve.probes, panel, spread(sieve.bars, panel, 0))
        if wanted:
            _run_heats(margins, tile - tiles.start, sieve.winners)
            continue
        if all_negative(margins):
            continue
        for member, lanes in enumerate(lane_bits(margins >= 0)):
            while lanes:
                row = ids[tile * TILE + first_lane(lanes)]
                sieve.hits[hits, 0], sieve.hits[hits, 1] = sieve.active[panel[0] + member], row
                hits += row >= 0
                lanes &= lanes - 1
    for member in range(len(panel) if wanted else 0):
        query = sieve.active[panel[0] + member]
        _take_winners(sieve.winners[member], wanted, ids[tiles.start * TILE :], query, sieve, hits)
        hits += wanted
    return hits


@inlined
def sift(
    formula: BoundedFormula,
    screen: Any,
    first: int,
    last: int,
    ids: Array,
    sieve: Sieve,
    active: int,
    wanted: int,
) -> int:
    """List the hits among the active queries and the tiles from ``first`` to ``last``, and count them.

    If some are ``wanted``, each query scouts for so many. The tiles must then be full, and fill the heats.
    """
    # The tiles after these are fetched from memory a few lines at a time, while these are in use.
    values = screen[0]
    ahead, stop = last * values[0].nbytes, (2 * last - first) * values[0].nbytes
    hits, tiles = 0, range(first, last)
    in_panels = active - active % PANEL
    for slot in range(0, in_panels, PANEL):
        for _ in range(_LINES_PER_PANEL):
            prefetch(values, min(ahead, stop))
            ahead += CACHE_LINE
        hits = _sift_panel(
            formula, screen, tiles, ids, sieve, (slot, slot + 1, slot + 2, slot + 3), wanted, hits
        )
    for slot in range(in_panels, active):
        hits = _sift_panel(formula, screen, tiles, ids, sieve, (slot,), wanted, hits)
    return hits
