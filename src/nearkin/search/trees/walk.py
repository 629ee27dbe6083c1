"""The walk that every tree shares: depth first, the nearest child first, past all that is out of reach.

A node's boxes and a leaf's rows are measured a tile at a time, as totals that nobody has finished. The
formula's ``ceiling`` turns a query's limit into such a total.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.processor import PATH, TILE
from nearkin.compiled.ranks import about_kth_least, lane_numbers, least, upper_bits
from nearkin.compiled.strips import number, single
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array, first_lane, lane_bits, load, store, tiled_zeros
from nearkin.compiled.vectors import Vector, maximum, ones_in, where
from nearkin.measures.formulas import ASK_AGAIN, BoundedFormula
from nearkin.search.collectors import Collector, offer_copies
from nearkin.search.routes import CYCLES_PER_CALL, Leg, Route
from nearkin.search.trees.kd_order import Splits
from nearkin.search.trees.nodes import Tree

_TAKEN = 2**31 - 1  # the key of a child that has been visited


class Trail(NamedTuple):
    """One thread's working memory."""

    keys: Array  # for each level on the way down, those of its node's children
    nodes: Array
    totals: Array  # of one leaf
    point: Array
    high: Array  # the high corner of the box around all the rows
    visited: Array  # a flag for each leaf, or none if nobody asks

    @classmethod
    def allocate(cls, tree: Tree, flags: int = 0) -> "Trail":
        columns = tree.boxes.shape[1] // 2
        keys, nodes = tiled_zeros(tree.height, 1, np.int32), np.empty(tree.height, np.int64)
        high = tree.boxes[tree.root, columns:].max(axis=1)
        return cls(keys, nodes, np.empty(TILE), np.empty(columns), high, np.zeros(flags, bool))


@inlined
def _keys(totals: Vector) -> Vector:
    """Distinct int32 keys that order as the totals do, to 14 bits or more. The last bits name the lane."""
    bits = upper_bits(totals)
    return (bits & -TILE) | lane_numbers(bits)


@inlined
def _greatest_key(ceiling: float) -> int:
    return int(np.float64(ceiling).view(np.int64) >> 32 | (TILE - 1))


@inlined
def _distance(formula: BoundedFormula, tree: Tree, leaf: int, lane: int, query: Array, trail: Trail) -> float:
    distance = float(number(formula.from_total(single(trail.totals[lane]))))
    if distance != ASK_AGAIN:
        return distance
    columns = len(query)
    for column in range(columns):
        value = tree.leaves[leaf, column, lane]
        if tree.leaves.shape[1] > columns and query[column] > value:  # the box's nearest point
            value = min(query[column], tree.leaves[leaf, columns + column, lane])
        trail.point[column] = value
    return formula.distance(trail.point, query)


@inlined
def _visit_leaf(
    formula: BoundedFormula,
    tree: Tree,
    leaf: int,
    following: Array,
    query: Array,
    place: int,
    ceiling: float,
    trail: Trail,
    collector: Collector,
) -> float:
    """Offer the rows within the ceiling, to the query at this place in the block. Returns the new ceiling."""
    if tree.leaves.shape[1] > len(query):
        totals = formula.boxes_total(query, tree.leaves, leaf)
    else:
        totals = formula.tile_total(query, tree.leaves, leaf)
    totals = maximum(totals, 0.0)  # NaN proves nothing
    lanes = lane_bits(totals <= ceiling)[0]
    if lanes:
        store(trail.totals, 0, 0, totals)
    while lanes:
        due, appetite = lanes, collector.appetite()
        if appetite <= PATH.lanes and ones_in(lanes) > 2 * appetite:
            # The nearest go first, and most of the others are then beyond the limit.
            keys = _keys(load(trail.totals, 0, 0))
            bar = least(keys) if appetite == 1 else about_kth_least(keys, appetite)
            nearest = lanes & lane_bits(keys <= bar)[0]
            due = nearest if nearest else lanes
        lanes ^= due
        while due:
            lane = first_lane(due)
            row = tree.rows[leaf, lane]
            if row >= 0:
                distance = _distance(formula, tree, leaf, lane, query, trail)
                offer_copies(collector, place, distance, row, following)
            due &= due - 1
        collector.tighten(place)
        ceiling = formula.ceiling(collector.limits[place], query, trail.high)
        if lanes:
            lanes &= lane_bits(load(trail.totals, 0, 0) <= ceiling)[0]
    return ceiling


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
    while place < stop and most_tiles > 0:
        query = queries[place]
        ceiling = formula.ceiling(collector.limits[place], query, trail.high)
        depth, child = -1, tree.root
        while child >= 0:
            most_tiles -= 1
            if depth + 1 < tree.height:
                depth += 1
                trail.nodes[depth] = child
                store(
                    trail.keys, depth, 0, _keys(maximum(formula.boxes_total(query, tree.boxes, child), 0.0))
                )
            else:
                if len(trail.visited):
                    trail.visited[child] = True
                ceiling = _visit_leaf(
                    formula, tree, child, following, query, place, ceiling, trail, collector
                )
            child = -1
            while child < 0 and depth >= 0:
                keys = load(trail.keys, depth, 0)
                key = least(keys)
                if key <= _greatest_key(ceiling):
                    store(trail.keys, depth, 0, where(keys == key, _TAKEN, keys))
                    child = tree.children[trail.nodes[depth], key & (TILE - 1)]
                else:
                    depth -= 1
        place += stride
    return place


class TreeSearch(NamedTuple):
    formula: Any
    tree: Tree
    splits: Splits | None = None  # which put queries in an order that keeps their leaves in cache

    def tile_cost(self) -> float:
        return float(40 + TILE / 8 * self.formula.cost(self.tree.boxes.shape[1] // 2) / 2)

    def cost(self, queries: int) -> float:
        leaves = min(len(self.tree.rows), 1.7 ** min(50, self.tree.boxes.shape[1] // 2))
        return float(queries * (self.tree.height + leaves) * self.tile_cost())

    def homes(self, queries: Array, job: Job) -> Array:
        return self.splits.homes(queries, job) if self.splits else np.zeros(len(queries), np.uint8)

    def route(self, queries: Array, homes: Array, following: Array) -> Route:
        most_tiles = 1 + int(CYCLES_PER_CALL / self.tile_cost())

        def advance(leg: Leg, collector: Collector) -> int:
            trail = Trail.allocate(self.tree)
            return walk(self.formula, self.tree, following, queries, trail, collector, leg, most_tiles)

        return Route(0, len(queries), advance)
