"""The search that skips cells by their boxes, screens the tiles of the rest, and confirms what passes.

A block's route opens with each query's home cell, which gives it a tight limit, then takes all the
cells in turn.
"""

import math
from dataclasses import dataclass, field
from typing import Final

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.rows import IN_TURN, fetch_soon, gather
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import (
    Array,
    as_plain_float64,
    count_tiles,
    first_lane,
    float64_tile,
    int32_tile,
    lane_bits,
    load,
    store,
    tiled_zeros,
)
from nearkin.compiled.vectors import minimum, where
from nearkin.measures.formulas import BOUND_SLACK, BOUND_UNDERFLOW, BoundedFormula
from nearkin.search.cells import Cells
from nearkin.search.collectors import Collector, offer_copies
from nearkin.search.frames import place
from nearkin.search.routes import CYCLES_PER_CALL, Leg, Route
from nearkin.search.screens.base import Screen
from nearkin.search.sifting import HEATS, LEAST_SCOUTED, LONGEST_CHUNK, MOST_SCOUTED, Sieve, renew_bars, sift

_CHUNK_VALUES = 2**14  # stay in the nearest cache, as bytes, while every panel of queries passes over them
_QUERIES_PER_FIND = 8  # bars are renewed once one active query in this many has found a nearer row
_MOST_WANTED = 3 * HEATS // 4  # for more, the heats' winners are too far from the nearest rows
_CONFIRMS_PER_HIT = 4  # with its mispredicted branches, a hit takes as long as so many distances
_HITS_AHEAD = 4  # a hit's row is fetched from memory while the ones before it are measured

#: Reading the tiles from memory takes as long as screening them for so many queries.
QUERIES_PER_PASS: Final = 4


@kernel
def _find_homes(formula: BoundedFormula, queries: Array, centres: Array, staged: Array, homes: Array) -> None:
    for start in range(0, len(queries), TILE):
        gather(queries[start:], IN_TURN[: len(queries) - start], staged, 0)
        least, nearest = float64_tile(math.inf), int32_tile(0)
        for cell in range(len(centres)):
            distance = formula.box_bound(staged, 0, centres[cell], centres[cell])
            nearest = where(distance < least, cell, nearest)
            least = minimum(distance, least)
        store(homes, start // TILE, 0, nearest)


@inlined
def _enlist(
    formula: BoundedFormula, cells: Cells, cell: int, at_home: bool, homes: Array, sieve: Sieve, limits: Array
) -> int:
    """List the queries that are due at a cell now and have its box within their limit, and count them."""
    active = 0
    for tile in range((len(homes) + TILE - 1) // TILE):
        residents = 0
        for home in homes[tile * TILE :][: TILE if at_home else 0]:
            residents += home == cell
        if at_home and not residents:
            continue
        bound = formula.box_bound(sieve.tiled, tile, cells.lows[cell], cells.highs[cell])
        lanes = lane_bits(bound * (1 - BOUND_SLACK) - BOUND_UNDERFLOW <= load(limits, tile, 0))[0]
        while lanes:
            query = tile * TILE + first_lane(lanes)
            sieve.active[active] = query
            active += (homes[query] == cell) == at_home
            lanes &= lanes - 1
    return active


@inlined
def _confirm(
    formula: BoundedFormula,
    rows: Array,
    following: Array,
    queries: Array,
    sieve: Sieve,
    hits: int,
    collector: Collector,
) -> int:
    """Measure and offer each hit, and count those within their limit."""
    # All are measured first, since one offer's mispredicted branch would hold up the next distance.
    for hit in range(-_HITS_AHEAD if hits else 0, hits):
        fetch_soon(rows[sieve.hits[min(hit + _HITS_AHEAD, hits - 1), 1]])
        if hit >= 0:
            sieve.distances[hit] = formula.distance(rows[sieve.hits[hit, 1]], queries[sieve.hits[hit, 0]])
    found = 0
    for hit in range(hits):
        found += offer_copies(
            collector, sieve.hits[hit, 0], sieve.distances[hit], sieve.hits[hit, 1], following
        )
    return found


@inlined
def _tiles_to_scout(rows: int, sieve: Sieve, collector: Collector, costs: tuple[float, float]) -> int:
    """Of a home cell with so many rows. One more row costs a screening, and spares a little confirming."""
    wanted = collector.appetite()
    if not 0 < wanted <= _MOST_WANTED or rows < LEAST_SCOUTED or collector.limits[sieve.active[0]] < math.inf:
        return 0
    worthwhile = max(4 * HEATS, int(_CONFIRMS_PER_HIT * wanted * costs[1] / costs[0]))
    return min(rows, worthwhile, MOST_SCOUTED) // TILE


@kernel
def _search_cells(
    formula: BoundedFormula,
    rows: Array,
    following: Array,
    cells: Cells,
    screen: Screen,
    queries: Array,
    homes: Array,
    home_cells: tuple[int, int],
    sieve: Sieve,
    collector: Collector,
    leg: Leg,
    costs: tuple[float, float],
) -> tuple[int, int, int]:
    """Take steps while one call may. Returns the next step, the pairs screened and those passed in vain."""
    for start in range(0, len(queries), TILE):
        gather(queries[start:], IN_TURN[: len(queries) - start], sieve.tiled, start // TILE)
    longest_chunk = max(1, min(LONGEST_CHUNK, _CHUNK_VALUES // (TILE * rows.shape[1])))
    first_home, opening = home_cells
    screen_cost, confirm_cost = costs
    step, stop, stride = leg
    screened = confirmed = wasted = 0
    while step < stop and screened * screen_cost + confirmed * confirm_cost < CYCLES_PER_CALL:
        at_home = step < opening
        cell = (first_home + (step if at_home else step - opening)) % len(cells.sizes)
        step += stride
        active = _enlist(formula, cells, cell, at_home, homes, sieve, collector.limits)
        if not active:
            continue
        for slot in range(0, active, TILE):
            gather(queries, sieve.active[slot : min(slot + TILE, active)], sieve.staged, 0)
            place(sieve.staged, cells.frames.centres[cell], cells.frames.scales[cell], sieve.points)
            sieve.probes.encode(formula, sieve.points, cells.frames.units[cell], slot // TILE)
        first, end = cells.starts[cell], cells.starts[cell + 1]
        scouted = _tiles_to_scout(cells.sizes[cell], sieve, collector, costs) if at_home else 0
        finds = active
        while first < end:
            if finds * _QUERIES_PER_FIND >= active:
                high, unit = cells.highs[cell], cells.frames.units[cell]
                renew_bars(formula, queries, sieve, active, collector.limits, high, unit, scouted > 0)
                finds = 0
            # At home the limits fall fastest, so chunks start short.
            chunk = min(longest_chunk, 1 + (first - cells.starts[cell]) // 4) if at_home else longest_chunk
            last = min(first + (scouted or chunk), end)
            wanted = collector.appetite() if scouted else 0
            hits = sift(formula, screen, first, last, cells.ids, sieve, active, wanted)
            found = _confirm(formula, rows, following, queries, sieve, hits, collector)
            finds, confirmed, wasted = finds + found, confirmed + hits, wasted + hits - found
            if scouted:
                for query in sieve.active[:active]:
                    collector.forget(query)
                scouted, finds = 0, active
            else:
                first = last
        screened += active * cells.sizes[cell]
    return step, screened, wasted


@dataclass
class ScreenedSearch:
    formula: BoundedFormula
    rows: Array
    cells: Cells
    screen: Screen

    # A count lost to a race between threads only delays a choice of speed.
    pairs_screened: int = 0
    pairs_wasted: int = 0

    # Making a sieve takes a fair part of a lone query's time, so small ones are used again.
    _idle_sieves: list[Sieve] = field(default_factory=list)

    def cost(self, queries: int) -> float:
        return (queries + QUERIES_PER_PASS) * len(self.cells.ids) * self.screen.cost(self.rows.shape[1])

    def saving_with(self, wider: type[Screen]) -> float:
        """The cycles that a wider screen would have saved so far, had it passed no row in vain."""
        columns = self.rows.shape[1]
        dearer = self.pairs_screened * (wider.cost(columns) - self.screen.cost(columns))
        return self.pairs_wasted * self.formula.cost(columns) - dearer

    def homes(self, queries: Array, job: Job) -> Array:
        centres = self.cells.centres
        if len(centres) == 1:
            return np.zeros(len(queries), np.int32)
        homes = np.empty(count_tiles(len(queries)) * TILE, np.int32)

        def find(part: slice) -> None:
            staged = tiled_zeros(1, centres.shape[1], np.float64)
            _find_homes(self.formula, as_plain_float64(queries[part]), centres, staged, homes[part])

        job.run_slices(find, len(queries), TILE * (1 + 2**18 // (centres.size + 64 * centres.shape[1])))
        return homes[: len(queries)]

    def route(self, queries: Array, homes: Array, following: Array) -> Route:
        columns = self.rows.shape[1]
        costs = self.screen.cost(columns), self.formula.cost(columns)
        first = min(listed := homes.tolist())
        opening = max(listed) - first + 1
        inputs = self.formula, self.rows, following, self.cells, self.screen, queries, homes, (first, opening)
        idle = self._idle_sieves if len(queries) <= TILE else []

        def advance(leg: Leg, collector: Collector) -> int:
            try:
                sieve = idle.pop()
            except IndexError:
                sieve = Sieve.allocate(self.screen, len(queries), columns)
            step, screened, wasted = _search_cells(*inputs, sieve, collector, leg, costs)
            idle.append(sieve)
            self.pairs_screened += screened
            self.pairs_wasted += wasted
            return step

        return Route(opening, opening + len(self.cells.sizes), advance)
