"""The search with no screen and nothing to build: the formula on every row."""

from typing import NamedTuple

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.measures.base import Formula
from nearkin.search.collectors import Collector
from nearkin.search.routes import CYCLES_PER_CALL, Leg, Route

#: So many values of rows stay in the nearest cache while a block of queries passes over them.
CHUNK_VALUES = 2**12


@inlined
def offer_copies(collector: Collector, query: int, distance: float, row: int, following: Array) -> bool:
    """Offer a row and its copies. Returns whether they were within the query's limit."""
    if distance > collector.limits[query]:
        return False
    while row >= 0 and collector.offer(query, distance, row):
        row = following[row] if len(following) else -1
    return True


@kernel
def _measure_rows(
    formula: Formula,
    rows: Array,
    ids: Array,
    following: Array,
    queries: Array,
    collector: Collector,
    leg: Leg,
) -> int:
    chunk = CHUNK_VALUES // rows.shape[1] + 1
    for step in range(leg[0], leg[1], leg[2]):
        for query in range(len(queries)):
            for row in ids[step * chunk : (step + 1) * chunk]:
                offer_copies(collector, query, formula.distance(rows[row], queries[query]), row, following)
    return leg[1]


class DirectSearch(NamedTuple):
    formula: Formula
    rows: Array
    ids: Array  # the rows to measure

    def cost(self, queries: int) -> float:
        return queries * len(self.ids) * self.formula.cost(self.rows.shape[1])

    def homes(self, queries: Array, job: Job) -> Array:
        return np.zeros(len(queries), np.int32)

    def route(self, queries: Array, homes: Array, following: Array) -> Route:
        steps = -(-len(self.ids) // (CHUNK_VALUES // self.rows.shape[1] + 1))
        steps_per_call = 1 + int(CYCLES_PER_CALL * steps / self.cost(len(queries)))

        def advance(leg: Leg, collector: Collector) -> int:
            start, stop, stride = leg
            leg = start, min(stop, start + steps_per_call * stride), stride
            return _measure_rows(self.formula, self.rows, self.ids, following, queries, collector, leg)

        return Route(0, steps, advance)
