"""The search with no screen and nothing to build: the formula on every row."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.measures.base import Formula
from nearkin.measures.gower import GowerFormula
from nearkin.search.collectors import Collector

#: The processor cycles after which a kernel returns to Python, where Ctrl-C is seen.
CYCLES_PER_CALL = 5e7

CHUNK_VALUES = 2**12  # of rows that stay in the nearest cache while a block of queries passes


def exact_cost(formula: Formula, columns: int) -> float:
    """Rough processor cycles for one float64 distance."""
    return 20 + columns * (5 if isinstance(formula, GowerFormula) else 0.5)


@inlined
def confirm(
    formula: Formula,
    rows: Array,
    row: int,
    queries: Array,
    query: int,
    following: Array,
    collector: Collector,
) -> bool:
    """Measure a pair, and offer the row and its copies. Returns whether it was within the limit."""
    distance = formula.distance(rows[row], queries[query])
    if distance > collector.limits[query]:
        return False
    while row >= 0 and collector.offer(query, distance, row):
        row = following[row] if len(following) else -1
    return True


@kernel
def _measure_rows(
    formula: Formula, rows: Array, ids: Array, queries: Array, following: Array, collector: Collector
) -> None:
    chunk = CHUNK_VALUES // rows.shape[1] + 1
    for start in range(0, len(ids), chunk):
        for query in range(len(queries)):
            for row in ids[start : start + chunk]:
                confirm(formula, rows, row, queries, query, following, collector)


class DirectSearch(NamedTuple):
    formula: Formula
    rows: Array
    ids: Array  # the rows to measure

    @property
    def cost(self) -> float:
        """Rough processor cycles for one query."""
        return len(self.ids) * exact_cost(self.formula, self.rows.shape[1])

    def homes(self, queries: Array, job: Job) -> Array:
        return np.zeros(len(queries), np.int32)

    def begin(
        self, queries: Array, homes: Array, following: Array, collector: Collector, job: Job
    ) -> tuple[Array, Callable[[Array, Collector], None]]:
        step = int(CYCLES_PER_CALL / (len(queries) * exact_cost(self.formula, self.rows.shape[1]))) + 1

        def visit(ids: Array, branch: Collector) -> None:
            for start in range(0, len(ids), step):
                job.checkpoint()
                _measure_rows(self.formula, self.rows, ids[start : start + step], queries, following, branch)

        return self.ids, visit

    def divide(self, route: Array, shares: int) -> list[Array]:
        return np.array_split(route, shares)
