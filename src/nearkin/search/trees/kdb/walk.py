"""The search by distance. Each query takes its nearest child first, and then ever more children at a time."""

from typing import Any, Final, NamedTuple

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array, as_plain_float64, first_lane, lane_bits, store
from nearkin.compiled.vectors import maximum, ones_in
from nearkin.measures.formulas import BoundedFormula
from nearkin.search.collectors import Collector, Nearest
from nearkin.search.routes import Leg, Route
from nearkin.search.trees.kdb.pages import SLOTS
from nearkin.search.trees.kdb.visits import Batch, Pages, Room, Visits, unpack_children, unpack_points
from nearkin.search.trees.nodes import Tree, side_of, stack_nodes
from nearkin.search.trees.walk import Trail, walk

#: The children that a query takes from a page in each round. Between rounds, its limit falls.
_QUOTAS: Final = (1, 4, 16, SLOTS)

_ALL_SEEN = -1
_CYCLES_PER_QUERY = 1500  # on few columns. It sets the size of a block, which must be large to share pages


class _Walker(NamedTuple):
    """What one thread's kernels take for a block of queries."""

    queries: Array
    room: Room
    page: Tree  # over the room's leaves. Any boxes above theirs rule out nothing
    trail: Trail
    totals: Array  # of one region page
    following: Array


@kernel
def _offer_points(formula: BoundedFormula, batch: Batch, walker: _Walker, collector: Collector) -> None:
    queries, room, page, trail, _, following = walker
    columns = queries.shape[1]
    for at in range(len(batch.slots)):
        unpack_points(batch.pages[batch.slots[at]], room)
        for tile in range(len(room.leaves)):
            box = page.boxes[tile // TILE, :, tile % TILE]
            for column in range(columns):
                box[column], box[columns + column] = side_of(room.leaves, room.rows, tile, column, columns)
        for place in batch.queries[batch.starts[at] : batch.starts[at + 1]]:
            walk(formula, page, following, queries, trail, collector, (place, place + 1, 1), 1)


@inlined
def _unwanted_copies(
    formula: BoundedFormula, page: Array, slots: int, place: int, walker: _Walker, collector: Collector
) -> int:
    """Among children that each hold copies of one row, those whose first copy would not be kept.

    No bound can rule out a tie. Without this, a query would read every copy of its k-th nearest row.
    """
    point, unwanted = walker.trail.point, 0
    while slots:
        slot = first_lane(slots)
        slots &= slots - 1
        for column in range(len(point)):
            point[column] = page[column, slot] if page[column, slot] < np.inf else np.nan
        first_copy = int(page[2 * len(point), slot])
        if not collector.wants(place, formula.distance(point, walker.queries[place]), first_copy):
            unwanted |= 1 << slot
    return unwanted


@inlined
def _nearest_slot(totals: Array, slots: int) -> int:
    """The first of any that tie, since copies lie in order of id."""
    nearest, least = first_lane(slots), np.inf
    while slots:
        slot = first_lane(slots)
        nearest, least = (slot if totals[slot] < least else nearest), min(least, totals[slot])
        slots &= slots - 1
    return int(nearest)


@kernel
def _choose_children(
    formula: BoundedFormula,
    batch: Batch,
    walker: _Walker,
    collector: Collector,
    quota: int,
    seen: Array,
    chosen: Visits,
) -> tuple[int, bool]:
    """List the nearest children in reach that each visit has not seen. Returns how many, and if any wait."""
    room, count, any_wait = walker.room, 0, False
    for at in range(len(batch.slots)):
        page = batch.pages[batch.slots[at]]
        used, alike = unpack_children(page, room)
        for visit in range(batch.starts[at], batch.starts[at + 1]):
            if seen[visit] == _ALL_SEEN:
                continue
            place, due = batch.queries[visit], 0
            ceiling = formula.ceiling(collector.limits[place], walker.queries[place], walker.trail.high)
            for tile in range(len(room.boxes)):
                totals = maximum(formula.boxes_total(walker.queries[place], room.boxes, tile), 0.0)
                store(walker.totals, tile, 0, totals)
                due |= lane_bits(totals <= ceiling)[0] << tile * TILE
            due &= used & ~seen[visit]
            due ^= _unwanted_copies(formula, page, due & alike, place, walker, collector)
            takes_all = ones_in(due) <= quota
            for _ in range(min(quota, ones_in(due))):
                slot = first_lane(due) if takes_all else _nearest_slot(walker.totals, due)
                due ^= 1 << slot
                chosen.queries[count], chosen.numbers[count] = place, room.children[slot // TILE, slot % TILE]
                count += 1
            seen[visit] = ~due
            any_wait |= due != 0
    return count, any_wait


class PageSearch(NamedTuple):
    formula: Any
    pages: Pages

    def cost(self, queries: int) -> float:
        return float(
            queries * _CYCLES_PER_QUERY * 1.7 ** min(50, max(0, self.pages.snapshot.head.columns - 3))
        )

    def homes(self, queries: Array, job: Job) -> Array:
        return self.pages.homes(as_plain_float64(queries))

    def route(self, queries: Array, homes: Array, following: Array) -> Route:
        snapshot = self.pages.snapshot

        def advance(leg: Leg, collector: Collector) -> int:
            room = Room.allocate(snapshot.shape)
            room.leaves.fill(np.nan)
            page = stack_nodes(room.leaves, room.rows, snapshot.shape.columns)
            trail = Trail.allocate(page)._replace(high=np.array(snapshot.head.high))
            walker = _Walker(queries, room, page, trail, np.empty(SLOTS), following)
            self._visit(self.pages.to_root(np.arange(*leg)), walker, collector)
            return leg[1]

        return Route(0, len(queries), advance)

    def _visit(self, visits: Visits, walker: _Walker, collector: Collector) -> None:
        for lot in self.pages.divide(visits):
            batch = self.pages.fetch(lot)
            if not lot.level:
                _offer_points(self.formula, batch, walker, collector)
                continue
            seen = np.zeros(len(lot.queries), np.int64)
            for quota in _QUOTAS if isinstance(collector, Nearest) else _QUOTAS[-1:]:  # a radius never falls
                chosen = Visits.empty(quota * len(seen))
                count, any_wait = _choose_children(
                    self.formula, batch, walker, collector, quota, seen, chosen
                )
                self._visit(chosen.take(slice(count)), walker, collector)
                if not any_wait:
                    break
