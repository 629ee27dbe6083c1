"""The engine behind an index: exact searches over encoded rows, for any number of threads at once."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.measures.formulas import Formula, Rows, as_plain
from nearkin.search.collectors import Matches, Nearest, Within
from nearkin.search.planner import Planner
from nearkin.search.routes import Progress, deal

#: Searches for the queries with these numbers into a collector. Returns it, and any branches of it.
_Collect: TypeAlias = Callable[[Array, Any], list[Any]]

_LARGEST_BLOCK = 512
_BLOCK_CYCLES_PER_ROW = 1.3e5  # keeps a block's codes in cache, and its longest kernel call short
_BLOCK_RESULTS = 2**19

_LEAST_K_TO_GUESS = 48
_ROWS_PER_SAMPLED_ROW = 16


class Scan:
    def __init__(self, formula: Formula, rows: Rows) -> None:
        self.formula, self.rows = formula, rows
        self.planner = Planner(formula, rows)
        self._sample: Scan | None = None

    def nearest(
        self, queries: Rows, k: int, job: Job, progress: Progress | None = None, distinct: bool = False
    ) -> tuple[Array, Array]:
        """The k nearest rows of each query. With ``distinct``, only the first copy of a row counts."""
        distances, ids = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)

        def answer(which: Array, collect: _Collect) -> None:
            guesses = self._guess_limits(queries, which, k, job)
            if guesses is not None:
                Nearest.merge(collect(which, Nearest.empty(len(which), k, guesses)), which, distances, ids)
                which = which[~(distances[which, -1] <= guesses) & (guesses < np.inf)]
            if len(which):
                Nearest.merge(collect(which, Nearest.empty(len(which), k)), which, distances, ids)

        self._in_blocks(queries, answer, k, distinct, job, progress)
        return distances, ids

    def within(
        self, queries: Rows, radii: Array, job: Job, progress: Progress | None = None, distinct: bool = False
    ) -> list[Matches]:
        """The rows within each query's radius, in parts. All of one query's matches are in one part."""
        parts = []

        def answer(block: Array, collect: _Collect) -> None:
            pending = [block]
            while pending:
                which = pending.pop()
                room = min(len(which) * len(self.rows), max(_BLOCK_RESULTS, len(self.rows)))
                branches = collect(which, Within.empty(radii[which], room))
                found = sum(int(branch.found[0]) for branch in branches)
                if found <= room:
                    matches = Within.merge(branches)
                    parts.append(matches._replace(queries=which[matches.queries]))
                else:
                    pending += np.array_split(which, min(len(which), 2 + 2 * found // room))

        self._in_blocks(queries, answer, 1, distinct, job, progress)
        return parts

    def _in_blocks(
        self,
        queries: Rows,
        answer: Callable[[Array, _Collect], None],
        results_each: int,
        distinct: bool,
        job: Job,
        progress: Progress | None,
    ) -> None:
        if not len(queries):
            return
        way, following = self.planner.choose(len(queries), distinct, job)
        homes = way.homes(queries, job)

        def answer_block(numbers: Array, shares: int) -> None:
            def collect(which: Array, collector: Any) -> list[Any]:
                block = as_plain(queries[which])
                route = self.planner.review(way, job).route(block, homes[which], following)
                return route.collect(collector, shares, job)

            answer(numbers, collect)

        by_width = int(_BLOCK_CYCLES_PER_ROW / self.formula.cost(queries.shape[1]))
        largest_block = max(1, min(_LARGEST_BLOCK, by_width, _BLOCK_RESULTS // results_each))
        deal(homes.argsort(kind="stable"), largest_block, way.cost(len(queries)), answer_block, job, progress)

    def _guess_limits(self, queries: Rows, which: Array, k: int, job: Job) -> Array | None:
        """For each query, a distance that very probably has k rows within it, judged from a sample.

        From an infinite limit a search confirms about k ln(rows / k) rows, and from this one under 2 k.
        A query for which the guess falls short is searched again.
        """
        if k < _LEAST_K_TO_GUESS or self.planner.built is None:
            return None
        expected = k / _ROWS_PER_SAMPLED_ROW
        rank = int(expected + 3.5 * math.sqrt(expected)) + 1
        copies = self.planner.copies(job)
        size = copies.distinct // _ROWS_PER_SAMPLED_ROW
        if 2 * rank > size:
            return None
        if self._sample is None:
            chosen = np.random.default_rng(0).choice(copies.distinct_ids(), size, replace=False)
            self._sample = Scan(self.formula, self.rows[chosen])
        guesses: Array = np.fmin(self._sample.nearest(queries[which], rank, job)[0][:, -1], np.inf)
        return guesses
