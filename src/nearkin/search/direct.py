"""The search with no screen and nothing to build: the formula on every row."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.measures.base import Formula
from nearkin.search.collectors import Collector
from nearkin.search.routes import CYCLES_PER_CALL, Leg, Route

_GOLDEN_SECTION = 0.618


def _chunk_rows(columns: int) -> int:
    """So many rows stay in the nearest cache while a block of queries passes over them."""
    return min(64, 1 + 2**12 // columns)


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
    chunking: tuple[int, int, int],
) -> None:
    chunk, chunks, jump = chunking
    for step in range(leg[0], leg[1], leg[2]):
        start = step * jump % chunks * chunk
        for query in range(len(queries)):
            for row in ids[start : start + chunk]:
                offer_copies(collector, query, formula.distance(rows[row], queries[query]), row, following)


class DirectSearch(NamedTuple):
    formula: Formula
    rows: Array
    ids: Array  # the rows to measure

    def cost(self, queries: int) -> float:
        return queries * len(self.ids) * self.formula.cost(self.rows.shape[1])

    def homes(self, queries: Array, job: Job) -> Array:
        return np.zeros(len(queries), np.int32)

    def route(self, queries: Array, homes: Array, following: Array) -> Route:
        chunk = _chunk_rows(self.rows.shape[1])
        steps = -(-len(self.ids) // chunk)
        # In sorted data, every row on the way to a query would be its nearest so far. Hence the jumps.
        jump = next(n for n in itertools.count(int(steps * _GOLDEN_SECTION)) if math.gcd(n, steps) == 1)
        steps_per_call = 1 + int(CYCLES_PER_CALL * steps / self.cost(len(queries)))

        def advance(leg: Leg, collector: Collector) -> int:
            start, stop, stride = leg
            stop = min(stop, start + steps_per_call * stride)
            searched = self.formula, self.rows, self.ids, following
            _measure_rows(*searched, queries, collector, (start, stop, stride), (chunk, steps, jump))
            return stop

        return Route(0, steps, advance)
