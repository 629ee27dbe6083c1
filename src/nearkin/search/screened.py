"""The search that skips cells by their boxes, screens the tiles of the rest, and confirms what passes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.processor import PANEL, TILE
from nearkin.compiled.strips import prefetch
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import (
    Array,
    any_lane,
    first_lane,
    lane_bits,
    load,
    side_by_side,
    spread,
    store,
    tiled_zeros,
)
from nearkin.compiled.vectors import float64_to_float32
from nearkin.measures.base import Formula
from nearkin.search.cells import Cells, Landmarks
from nearkin.search.collectors import Collector
from nearkin.search.direct import CYCLES_PER_CALL, confirm, exact_cost
from nearkin.search.frames import place
from nearkin.search.screens.base import Screen

# A chunk of tiles stays in the nearest cache while every panel of queries passes over it.
_CHUNK_VALUES = 2**14
_LONGEST_CHUNK = 256 // TILE

# A box's bound and a distance round differently: by 2**-53 for each column, and by underflow.
_BOX_SLACK, _BOX_UNDERFLOW = 1e-9, 1e-150

_SCREENED, _CONFIRMED, _WASTED = range(3)


class Block(NamedTuple):
    """A block of queries, and one thread's working space for it."""

    queries: Array
    staged: Array  # the queries in tiles
    homes: Array  # each query's nearest cell
    points: Array  # one tile of queries in the current cell's frame
    bars: Array
    active: Array  # the queries that visit the current cell
    hits: Array  # (query, row) pairs that passed the screen
    tally: Array  # pairs screened, confirmed, and confirmed in vain


@inlined
def _enlist(
    formula: Formula, cells: Cells, cell: int, at_home: bool, block: Block, probes: Any, limits: Array
) -> int:
    """List the queries that need a cell, and encode them in its frame."""
    count = 0
    for tile in range(len(block.staged)):
        due = load(block.homes, tile, 0) == cell
        wanted = lane_bits(due) if at_home else ~lane_bits(due)
        if wanted:
            bound = formula.box_bound(block.staged, tile, cells.lows[cell], cells.highs[cell])
            wanted &= lane_bits(bound * (1 - _BOX_SLACK) - _BOX_UNDERFLOW <= load(limits, tile, 0))
        if wanted:
            place(block.staged, tile, cells.frames.centres[cell], cells.frames.scales[cell], block.points)
            probes.encode(formula, block.points, tile)
        while wanted:
            block.active[count] = tile * TILE + first_lane(wanted)
            count += 1
            wanted &= wanted - 1
    return count


@inlined
def _sift(
    formula: Formula,
    screen: Screen,
    first: int,
    last: int,
    ids: Array,
    block: Block,
    probes: Any,
    active: int,
) -> int:
    """List the pairs of an active query and a row in tiles ``first`` to ``last`` that pass the screen."""
    count = 0
    queries, end = block.active, active - 1
    for at in range(0, active, PANEL):
        panel = (queries[at], queries[min(at + 1, end)], queries[min(at + 2, end)], queries[min(at + 3, end)])
        for tile in range(first, last):
            passed = screen.sift(formula, tile, probes, panel, spread(block.bars, panel, 0))
            if any_lane(passed):
                masks = lane_bits(passed)
                for member in range(min(PANEL, active - at)):
                    lanes = masks[member]
                    while lanes:
                        row = ids[tile * TILE + first_lane(lanes)]
                        block.hits[count, 0], block.hits[count, 1] = panel[member], row
                        count += row >= 0
                        lanes &= lanes - 1
    return count


@kernel
def _search_cells(
    formula: Formula,
    rows: Array,
    following: Array,
    cells: Cells,
    screen: Screen,
    route: Array,
    at_home: bool,
    block: Block,
    probes: Any,
    collector: Collector,
    costs: tuple[float, float],
) -> int:
    """Visit the cells of a route for as long as one call may take. Returns how many it visited."""
    longest_chunk = max(1, min(_LONGEST_CHUNK, _CHUNK_VALUES // (TILE * rows.shape[1])))
    screen_cost, confirm_cost = costs
    cycles = 0.0
    for step in range(len(route)):
        if cycles > CYCLES_PER_CALL:
            return step
        cell = route[step]
        active = _enlist(formula, cells, cell, at_home, block, probes, collector.limits)
        cycles += len(block.staged) * confirm_cost * 4
        if not active:
            continue
        # At home the limits start infinite and fall fastest, so they are renewed more often.
        chunk = 1 if at_home else longest_chunk
        first, end = cells.starts[cell], cells.starts[cell + 1]
        limits_fell = True
        while first < end:
            if limits_fell:
                for tile in range(block.active[0] // TILE, block.active[active - 1] // TILE + 1):
                    reach = float64_to_float32(load(collector.limits, tile, 0) * cells.frames.units[cell])
                    store(block.bars, tile, 0, probes.bar(formula, tile, reach))
            last = min(first + chunk, end)
            hits = _sift(formula, screen, first, last, cells.ids, block, probes, active)
            for hit in range(hits):
                prefetch(rows[block.hits[hit, 1]], 0)
            kept = 0
            for hit in range(hits):
                query, row = block.hits[hit, 0], block.hits[hit, 1]
                kept += confirm(formula, rows, row, block.queries, query, following, collector)
            block.tally[_CONFIRMED] += hits
            block.tally[_WASTED] += hits - kept
            cycles += hits * confirm_cost
            limits_fell = kept > 0
            first, chunk = (
                last,
                min(longest_chunk, 1 + (last - cells.starts[cell]) // 4) if at_home else chunk,
            )
        block.tally[_SCREENED] += active * cells.sizes[cell]
        cycles += active * cells.sizes[cell] * screen_cost
    return len(route)


@dataclass
class ScreenedSearch:
    formula: Formula
    rows: Array
    cells: Cells
    landmarks: Landmarks
    screen: Screen
    tally: Array = field(default_factory=lambda: np.zeros(3, np.int64))

    @property
    def cost(self) -> float:
        """Rough processor cycles for one query."""
        return len(self.cells.ids) * PANEL * self.screen.cost(self.rows.shape[1])

    def saving_with(self, wider: type[Screen]) -> float:
        """The cycles that a wider screen would have saved so far, had it passed no row in vain."""
        columns = self.rows.shape[1]
        dearer = self.tally[_SCREENED] * (wider.cost(columns) - self.screen.cost(columns))
        return float(self.tally[_WASTED] * exact_cost(self.formula, columns) - dearer)

    def homes(self, queries: Array, job: Job) -> Array:
        return self.landmarks.nearest(queries, job)

    def begin(
        self, queries: Array, homes: Array, following: Array, collector: Collector, job: Job
    ) -> tuple[Array, Callable[[Array, Collector], None]]:
        columns = self.rows.shape[1]
        costs = self.screen.cost(columns), exact_cost(self.formula, columns)
        staged = side_by_side(queries)
        lanes = len(staged) * TILE
        padded_homes = np.full(lanes, -1, np.int32)
        padded_homes[: len(homes)] = homes

        def visit(route: Array, branch: Collector, at_home: bool = False) -> None:
            probes = self.screen.allocate(len(staged), columns, for_queries=True)
            block = Block(
                queries,
                staged,
                padded_homes,
                points=tiled_zeros(1, columns, np.float32),
                bars=np.empty(lanes, np.float32),
                active=np.empty(lanes, np.int64),
                hits=np.empty((len(queries) * _LONGEST_CHUNK * TILE, 2), np.int32),
                tally=np.zeros(3, np.int64),
            )
            rows = self.formula, self.rows, following, self.cells, self.screen
            while len(route):
                job.checkpoint()
                route = route[_search_cells(*rows, route, at_home, block, probes, branch, costs) :]
            self.tally += block.tally  # a count lost to a race only delays a choice of speed

        visit(np.arange(homes[0], homes[-1] + 1), collector, at_home=True)
        return np.abs(np.arange(len(self.cells.sizes)) - homes[len(homes) // 2]).argsort(), visit

    def divide(self, route: Array, shares: int) -> list[Array]:
        return [route[share::shares].copy() for share in range(shares)]
