"""What to build for a set of rows, and when.

Nothing is built until the queries so far would have paid for it, so a few queries cost no more than
reading the rows, and many cost at most twice what the best choice in hindsight would have.
"""

from __future__ import annotations

import os
from threading import RLock

import numpy as np

from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.measures.base import Formula
from nearkin.search.cells import Cells, encode_cells, lay_out
from nearkin.search.copies import NO_COPIES, Copies, find_copies
from nearkin.search.direct import DirectSearch
from nearkin.search.families import family_of
from nearkin.search.routes import Search
from nearkin.search.screened import ScreenedSearch
from nearkin.search.screens.base import Screen

# Cells cost about as much to build as this many direct queries. Below the least work, even loading
# their kernels would not pay.
_QUERIES_PER_BUILD = 16
_LEAST_CYCLES_PER_BUILD = 1e8


class Planner:
    """Starts with the direct search, moves to the narrowest screen, and widens that if it stops paying."""

    def __init__(self, formula: Formula, rows: Array) -> None:
        self.formula, self.rows = formula, rows
        self.screens = family_of(formula).screens_for(rows.shape[1])
        self.screened: ScreenedSearch | None = None
        self._copies: Copies | None = None
        self._query_cycles = len(rows) * formula.cost(rows.shape[1])
        self._build_cycles = max(_QUERIES_PER_BUILD * self._query_cycles, _LEAST_CYCLES_PER_BUILD)
        self._direct_cycles = 0.0
        self._locks: dict[int, RLock] = {}

    def _building(self) -> RLock:
        """A lock for each process, since a forked child may inherit one whose holder it lacks."""
        return self._locks.setdefault(os.getpid(), RLock())

    def copies(self, job: Job) -> Copies:
        if self._copies is None:
            with self._building():
                self._copies = self._copies or find_copies(self.rows, job)
        return self._copies

    def choose(self, queries: int, distinct: bool, job: Job) -> tuple[Search, Array]:
        """The way to search for so many more queries, and the chain of copies to follow from each row."""
        self._direct_cycles += queries * self._query_cycles
        if self.screened is None and self.screens and self._direct_cycles >= self._build_cycles:
            with self._building():
                if self.screened is None:
                    self.use_screen(self.screens[0], job)
        if self.screened is None and not distinct:
            return DirectSearch(self.formula, self.rows, np.arange(len(self.rows), dtype=np.int32)), NO_COPIES
        copies = self.copies(job)
        way = self.screened or DirectSearch(self.formula, self.rows, copies.distinct_ids())
        return way, NO_COPIES if distinct else copies.following

    def review(self, way: Search, job: Job) -> Search:
        """The way to search for the next block: the same, or the same cells with a wider screen."""
        if not isinstance(way, ScreenedSearch):
            return way
        current, widest = self.screened or way, self.screens[-1]
        if type(current.screen) is not widest and current.saving_with(widest) >= self._build_cycles:
            with self._building():
                if self.screened is current:
                    self.use_screen(widest, job)
        return self.screened or way

    def use_screen(self, kind: type[Screen], job: Job) -> None:
        cells: Cells = (
            self.screened.cells
            if self.screened
            else lay_out(self.formula, self.rows, self.copies(job).distinct_ids(), job)
        )
        screen = encode_cells(self.formula, self.rows, cells, kind, job)
        self.screened = ScreenedSearch(self.formula, self.rows, cells, screen)
