"""Exact searches over rows that never change, for any number of threads at once. Ids are positions here."""

import math
from collections.abc import Callable

import numpy as np

from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.measures.formulas import Formula, Rows
from nearkin.search.collectors import Matches
from nearkin.search.driving import find_nearest, find_within
from nearkin.search.planner import Planner
from nearkin.search.stores import Listing, Relation, Request
from nearkin.search.trees.walk import TreeSearch
from nearkin.search.trees.windows import find_in_boxes

_LEAST_K_TO_GUESS = 48
_ROWS_PER_SAMPLED_ROW = 16


class Scan:
    """With ``distinct``, a search finds only the first copy of a row."""

    def __init__(self, formula: Formula, rows: Rows, algorithm: str = "auto") -> None:
        self.formula, self.rows = formula, rows
        self.planner = Planner(formula, rows, algorithm)
        self._sample: Scan | None = None

    def like(self, rows: Rows) -> "Scan":
        """A scan of other rows, under the same formula and settings."""
        return Scan(self.formula, rows, self.planner.algorithm)

    def nearest(
        self, queries: Rows, k: int, request: Request, limits: Array | None = None, distinct: bool = False
    ) -> tuple[Array, Array]:
        way, following = self.planner.choose(len(queries), distinct, request.job)
        # A tree and a GPU meet the nearest rows first, so they gain nothing from a guess.
        is_worth_a_guess = not (
            isinstance(way, TreeSearch) or request.job.device == "cuda" or len(request.allowed)
        )
        guess = self._guesser(queries, k, request.job) if is_worth_a_guess else None
        return find_nearest(way, queries, k, request, following, limits, guess)

    def within(self, queries: Rows, radii: Array, request: Request, distinct: bool = False) -> list[Matches]:
        way, following = self.planner.choose(len(queries), distinct, request.job)
        return find_within(way, queries, radii, request, following)

    def in_boxes(self, lows: Array, highs: Array, relation: Relation, request: Request) -> Listing:
        tree, following = self.planner.choose_for_boxes(len(lows), request.job)
        return find_in_boxes(tree, lows, highs, relation, request, following)

    def _guesser(self, queries: Rows, k: int, job: Job) -> Callable[[Array], Array] | None:
        """What gives some queries a distance that very probably has k rows within it, judged from a sample.

        From an infinite limit a search confirms about k ln(rows / k) rows, and from this one under 2 k.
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
            self._sample = Scan(self.formula, self.rows[chosen], "scan")
        sample = self._sample
        return lambda which: np.fmin(sample.nearest(queries[which], rank, Request(job))[0][:, -1], np.inf)
