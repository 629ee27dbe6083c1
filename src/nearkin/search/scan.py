"""The engine behind an index: chooses how to search, and deals the queries out to threads."""

import os
import threading
from collections.abc import Callable
from typing import Protocol, TypeAlias, TypeVar

import numpy as np

from nearkin.compiled.processor import TILE
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.measures.base import Formula
from nearkin.search.cells import encode_cells, lay_out
from nearkin.search.collectors import Collector, Matches, Nearest, Within
from nearkin.search.copies import NO_COPIES, Copies, find_copies
from nearkin.search.direct import DirectSearch, exact_cost
from nearkin.search.screened import ScreenedSearch
from nearkin.search.screens import screens_for
from nearkin.search.screens.base import MOST_COLUMNS

Progress: TypeAlias = Callable[[int], object]
SomeCollector = TypeVar("SomeCollector", bound=Collector)

# Cells cost about as much to build as this many direct queries, so they are built once that many
# have come. Below the least work, even loading their kernels would not pay.
_QUERIES_PER_BUILD = 16
_LEAST_CYCLES_TO_BUILD = 1e8

_LEAST_CYCLES_TO_SHARE = 6e5  # waking a thread takes about 50 microseconds
_LARGEST_BLOCK = 512
_BLOCK_VALUES = 2**17  # of queries, so that their codes stay in cache
_BLOCK_RESULTS = 2**19


def _make_build_lock() -> None:
    global _building
    _building = threading.RLock()


_building: threading.RLock
_make_build_lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_make_build_lock)  # its holder may not exist in the child


class Search(Protocol):
    @property
    def cost(self) -> float:
        """Rough processor cycles for one query."""

    def homes(self, queries: Array, job: Job) -> Array:
        """A number for each query, such that those with close numbers are best searched together."""

    def begin(
        self, queries: Array, homes: Array, following: Array, collector: Collector, job: Job
    ) -> tuple[Array, Callable[[Array, Collector], None]]:
        """Start on a block of queries, sorted by home.

        Returns the route that remains, and a function that searches any part of it into a collector.
        """

    def divide(self, route: Array, shares: int) -> list[Array]:
        """A route in parts of about equal cost."""


class Scan:
    """Exact searches over encoded rows. Any number of threads may use one at once.

    It starts with nothing built. When the queries so far would have paid for a better way to search,
    it builds that: first cells with the narrowest screen, later a wider screen if that one passes
    too many rows. Every way gives the same answers.
    """

    def __init__(self, formula: Formula, rows: Array) -> None:
        self.formula, self.rows = formula, rows
        self._copies: Copies | None = None
        self._screened: ScreenedSearch | None = None
        self._screens = screens_for(formula, rows.shape[1]) if rows.shape[1] <= MOST_COLUMNS else ()
        self._queries_seen = 0

    def copies(self, job: Job) -> Copies:
        if self._copies is None:
            with _building:
                self._copies = self._copies or find_copies(self.rows, job)
        return self._copies

    def nearest(
        self, queries: Array, k: int, job: Job, progress: Progress | None = None, distinct: bool = False
    ) -> tuple[Array, Array]:
        """The k nearest rows of each query, or with ``distinct`` only the first copy of each."""
        distances, ids = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)

        def answer(which: Array, search: Callable[[Array, Nearest], list[Nearest]]) -> None:
            distances[which], ids[which] = Nearest.merge(search(which, Nearest.empty(len(which), k)))

        self._in_blocks(queries, answer, k, distinct, job, progress)
        return distances, ids

    def within(
        self, queries: Array, radii: Array, job: Job, progress: Progress | None = None, distinct: bool = False
    ) -> list[Matches]:
        """The rows within each query's radius, in parts. All of one query's matches are in one part."""
        parts = []

        def answer(which: Array, search: Callable[[Array, Within], list[Within]]) -> None:
            room = min(len(which) * len(self.rows), max(_BLOCK_RESULTS, len(self.rows)))
            branches = search(which, Within.empty(radii[which], room))
            found = sum(int(branch.found[0]) for branch in branches)
            if found <= room:
                matches = Within.merge(branches)
                parts.append(matches._replace(queries=which[matches.queries]))
            else:
                for fewer in np.array_split(which, min(len(which), 2 * found // room)):
                    answer(fewer, search)

        self._in_blocks(queries, answer, 1, distinct, job, progress)
        return parts

    def _in_blocks(
        self,
        queries: Array,
        answer: Callable[[Array, Callable[[Array, SomeCollector], list[SomeCollector]]], None],
        results_each: int,
        distinct: bool,
        job: Job,
        progress: Progress | None,
    ) -> None:
        """Call ``answer`` with the numbers of each block's queries, and a function that searches for them."""
        if not len(queries):
            return
        first_way, following = self._choose(len(queries), distinct, job)
        homes = first_way.homes(queries, job)
        order = homes.argsort(kind="stable")

        size = max(1, min(_LARGEST_BLOCK, _BLOCK_VALUES // queries.shape[1], _BLOCK_RESULTS // results_each))
        threads = max(1, min(job.threads, int(first_way.cost * len(queries) / _LEAST_CYCLES_TO_SHARE)))
        # With too few queries to go round, threads share the rows instead.
        shares = threads if len(queries) < threads * min(size, TILE) else 1
        if shares == 1:
            rounds = -(-len(queries) // (size * threads))
            size = -(-len(queries) // (rounds * threads))
        reporting = threading.Lock()

        def search(which: Array, collector: SomeCollector) -> list[SomeCollector]:
            way = first_way if isinstance(first_way, DirectSearch) else self._widen_if_it_pays(job)
            block = queries[which].astype(np.float64, order="C", copy=False)
            route, visit = way.begin(block, homes[which], following, collector, job)
            branches = [collector, *(collector._branch() for _ in range(shares - 1))]
            if shares == 1:
                visit(route, collector)
            else:
                parts = way.divide(route, shares)
                job.run(lambda share: visit(parts[share], branches[share]), range(shares))
            return branches

        def do_block(start: int) -> None:
            which = order[start : start + size]
            answer(which, search)
            if progress:
                with reporting:
                    progress(len(which))

        if shares == 1 and threads > 1:
            job.run(do_block, range(0, len(queries), size))
        else:
            for start in range(0, len(queries), size):
                do_block(start)

    def _choose(self, queries: int, distinct: bool, job: Job) -> tuple[Search, Array]:
        """The way to search, and the chain of copies to follow from each row that it finds."""
        self._queries_seen += queries
        direct_cycles = self._queries_seen * len(self.rows) * exact_cost(self.formula, self.rows.shape[1])
        pays = self._queries_seen >= _QUERIES_PER_BUILD and direct_cycles >= _LEAST_CYCLES_TO_BUILD
        if not (pays or distinct):
            return DirectSearch(self.formula, self.rows, np.arange(len(self.rows), dtype=np.int32)), NO_COPIES
        copies = self.copies(job)
        following = NO_COPIES if distinct else copies.following
        if not (pays and self._screens):
            return DirectSearch(self.formula, self.rows, copies.distinct), following
        if self._screened is None:
            with _building:
                if self._screened is None:
                    cells, landmarks = lay_out(self.formula, self.rows, copies.distinct, job)
                    screen = encode_cells(self.formula, self.rows, cells, self._screens[0], job)
                    self._screened = ScreenedSearch(self.formula, self.rows, cells, landmarks, screen)
        return self._screened, following

    def _widen_if_it_pays(self, job: Job) -> ScreenedSearch:
        current, widest = self._screened, self._screens[-1]
        assert current is not None
        build_cycles = _QUERIES_PER_BUILD * len(self.rows) * exact_cost(self.formula, self.rows.shape[1])
        if type(current.screen) is widest or current.saving_with(widest) < max(
            build_cycles, _LEAST_CYCLES_TO_BUILD
        ):
            return current
        with _building:
            if self._screened is current:
                screen = encode_cells(self.formula, self.rows, current.cells, widest, job)
                self._screened = ScreenedSearch(
                    self.formula, self.rows, current.cells, current.landmarks, screen
                )
        return self._widen_if_it_pays(job)
