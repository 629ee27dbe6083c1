"""The walk that every tree shares: depth first, the nearest child first, past all that is out of reach.

A node's boxes and a leaf's rows are measured a tile at a time, as totals that nobody has finished. The
formula's ``ceiling`` turns a query's limit into such a total.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.compiled.decorators import inlined, kernel, outlined
from nearkin.compiled.processor import TILE
from nearkin.compiled.ranks import NO_BAR, bar_for, lane_numbers, least, upper_bits
from nearkin.compiled.strips import number, single
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array, first_lane, lane_bits, load, store, tiled_zeros
from nearkin.compiled.vectors import Vector, maximum, where
from nearkin.measures.formulas import ASK_AGAIN, BoundedFormula
from nearkin.search.collectors import Collector, offer_copies
from nearkin.search.routes import CYCLES_PER_CALL, Leg, Route
from nearkin.search.trees.kd_order import Splits
from nearkin.search.trees.nodes import Tree

_TAKEN = 2**31 - 1  # the key of a child that has been visited

# A query starts with no limit, and would keep each row that it meets. So it first measures leaves with
# several times the rows that it wants, and offers only the nearest of those, which set its limit.
_OPENING_ROWS_PER_NEIGHBOR = 4
_MOST_HELD = 2048 // TILE


class Trail(NamedTuple):
    """One thread's working memory."""

    keys: Array  # for each level on the way down, those of its node's children
    nodes: Array
    leaves: Array  # those measured and held, whose rows are yet to be offered
    lanes: Array  # of those rows
    totals: Array
    point: Array
    high: Array  # the high corner of the box around all the rows
    visited: Array  # a flag for each leaf, or none if nobody asks

    @classmethod
    def allocate(cls, tree: Tree, flags: int = 0) -> "Trail":
        columns = tree.boxes.shape[1] // 2
        return cls(
            keys=tiled_zeros(tree.height, 1, np.int32),
            nodes=np.empty(tree.height, np.int64),
            leaves=np.empty(_MOST_HELD, np.int64),
            lanes=np.empty(_MOST_HELD, np.int64),
            totals=np.empty(_MOST_HELD * TILE),
            point=np.empty(columns),
            high=tree.boxes[tree.root, columns:].max(axis=1),
            visited=np.zeros(flags, bool),
        )


@inlined
def _keys(totals: Vector) -> Vector:
    """Distinct int32 keys that order as the totals do, to 14 bits or more. The last bits name the lane."""
    bits = upper_bits(totals)
    return (bits & -TILE) | lane_numbers(bits)


@inlined
def _greatest_key(ceiling: float) -> int:
    return int(np.float64(ceiling).view(np.int64) >> 32 | (TILE - 1))


@outlined
def _distance(
    formula: BoundedFormula, tiles: Array, tile: int, lane: int, query: Array, point: Array
) -> float:
    """To a point, or to a box's nearest one."""
    columns = len(query)
    for column in range(columns):
        value = tiles[tile, column, lane]
        if tiles.shape[1] > columns and query[column] > value:
            value = min(query[column], tiles[tile, columns + column, lane])
        point[column] = value
    return formula.distance(point, query)


@inlined
def _least_distance(
    formula: BoundedFormula, boxes: Array, node: int, lane: int, query: Array, point: Array
) -> float:
    """At most the distance to any row in a box, to the last bit: exact if the box is one point, or else 0."""
    for column in range(len(query)):
        if boxes[node, column, lane] != boxes[node, len(query) + column, lane]:
            return 0.0
    return _distance(formula, boxes, node, lane, query, point)


@inlined
def _offer_held(
    formula: BoundedFormula,
    tree: Tree,
    following: Array,
    query: Array,
    place: int,
    trail: Trail,
    held: int,
    bar: int,
    collector: Collector,
) -> None:
    """Offer the held rows whose totals' upper bits are within a bar, to the query at this place."""
    for slot in range(held):
        leaf, totals = trail.leaves[slot], trail.totals[slot * TILE :]
        due = trail.lanes[slot] & lane_bits(upper_bits(load(totals, 0, 0)) <= bar)[0]
        trail.lanes[slot] ^= due
        while due:
            lane = first_lane(due) & (TILE - 1)  # known to be no negative index
            row = tree.rows[leaf, lane]
            if row >= 0:
                distance = number(formula.from_total(single(totals[lane])))
                if distance == ASK_AGAIN:
                    distance = _distance(formula, tree.leaves, leaf, lane, query, trail.point)
                offer_copies(collector, place, distance, row, following)
            due &= due - 1


@inlined
def _next_child(
    formula: BoundedFormula,
    tree: Tree,
    query: Array,
    place: int,
    trail: Trail,
    depth: int,
    ceiling: float,
    collector: Collector,
) -> tuple[int, int]:
    """A depth at or above this one, and its nearest child not yet taken, or -1 if none is in reach."""
    while depth >= 0:
        keys = load(trail.keys, depth, 0)
        key = least(keys)
        if key > _greatest_key(ceiling):
            depth -= 1
            continue
        store(trail.keys, depth, 0, where(keys == key, _TAKEN, keys))
        node, lane = trail.nodes[depth], key & (TILE - 1)
        child = tree.children[node, lane]
        firsts = tree.node_firsts if depth + 1 < tree.height else tree.leaf_firsts
        if child >= 0 and len(firsts):  # no bound rules out a tie, but a later id does
            distance = _least_distance(formula, tree.boxes, node, lane, query, trail.point)
            child = child if collector.wants(place, distance, firsts[child]) else -1
        if child >= 0:
            return depth, child
    return depth, -1


@kernel
def walk(
    formula: BoundedFormula,
    tree: Tree,
    following: Array,
    queries: Array,
    trail: Trail,
    collector: Collector,
    leg: Leg,
    most_tiles: int,
) -> int:
    """Search for the leg's queries, until about so many tiles have been measured. Returns the next query."""
    place, stop, stride = leg
    wanted = collector.appetite()
    while place < stop and most_tiles > 0:
        query = queries[place]
        ceiling = formula.ceiling(collector.limits[place], query, trail.high)
        is_opening = wanted > 0 and ceiling == np.inf
        opening = min(_MOST_HELD, 1 + wanted * _OPENING_ROWS_PER_NEIGHBOR // TILE) if is_opening else 1
        depth, child, held = -1, tree.root, 0
        while child >= 0 or held:
            most_tiles -= 1
            if child >= 0 and depth + 1 < tree.height:
                depth += 1
                trail.nodes[depth] = child
                totals = maximum(formula.boxes_total(query, tree.boxes, child), 0.0)  # NaN proves nothing
                store(trail.keys, depth, 0, _keys(totals))
            elif child >= 0:
                if len(trail.visited):
                    trail.visited[child] = True
                if tree.leaves.shape[1] > len(query):
                    totals = maximum(formula.boxes_total(query, tree.leaves, child), 0.0)
                else:
                    totals = maximum(formula.tile_total(query, tree.leaves, child), 0.0)
                lanes = lane_bits(totals <= ceiling)[0]
                if lanes:
                    store(trail.totals, held, 0, totals)
                    trail.leaves[held], trail.lanes[held], held = child, lanes, held + 1
            if held and (child < 0 or held >= opening):
                bar = bar_for(wanted, trail.totals, held) if is_opening else NO_BAR
                while bar >= 0:
                    _offer_held(formula, tree, following, query, place, trail, held, bar, collector)
                    collector.tighten(place)
                    ceiling = formula.ceiling(collector.limits[place], query, trail.high)
                    bar = _greatest_key(ceiling) if bar < _greatest_key(ceiling) else -1
                held, opening, is_opening = 0, 1, False
            depth, child = _next_child(formula, tree, query, place, trail, depth, ceiling, collector)
        place += stride
    return place


class TreeSearch:
    """``splits`` put queries in an order that keeps their leaves in cache."""

    def __init__(self, formula: Any, tree: Tree, splits: Splits) -> None:
        self.formula, self.tree, self.splits = formula, tree, splits
        columns = tree.boxes.shape[1] // 2
        tile_cycles = 40 + TILE * formula.cost(columns) / 16
        self._query_cycles = tile_cycles * (tree.height + min(len(tree.rows), 1.7 ** min(50, columns)))
        self._most_tiles = 1 + int(CYCLES_PER_CALL / tile_cycles)
        self._idle_trails: list[Trail] = []  # making one would take a fair part of a lone query's time

    def cost(self, queries: int) -> float:
        return float(queries * self._query_cycles)

    def homes(self, queries: Array, job: Job) -> Array:
        return self.splits.homes(queries, job)

    def route(self, queries: Array, homes: Array, following: Array) -> Route:
        def advance(leg: Leg, collector: Collector) -> int:
            try:
                trail = self._idle_trails.pop()
            except IndexError:
                trail = Trail.allocate(self.tree)
            place = walk(self.formula, self.tree, following, queries, trail, collector, leg, self._most_tiles)
            self._idle_trails.append(trail)
            return place

        return Route(0, len(queries), advance)
