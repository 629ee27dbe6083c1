"""What to build for a set of rows, and when.

Nothing is built until the queries so far would have paid for it, so a few queries cost no more than
reading the rows, and many cost at most twice what the best choice in hindsight would have.
"""

from __future__ import annotations

import os
from threading import RLock
from typing import Any

import numpy as np

from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.measures.formulas import Rows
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
    """Starts with the direct search, moves to the narrowest screen, and widens that if it stops paying.

    Bits and sparse rows have an index of their own in place of screens.
    """

    def __init__(self, formula: Any, rows: Rows) -> None:
        self.formula, self.rows = formula, rows
        self.family = family_of(formula)
        self.screens = self.family.screens_for(rows.shape[1])
        self.built: Search | None = None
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
        is_paid_for = self._direct_cycles >= self._build_cycles or self.family.builds_at_once
        if self.built is None and is_paid_for and len(self.rows) >= self.family.least_rows:
            self.build(job)
        if self.built is None and not distinct:
            return DirectSearch(self.formula, self.rows, np.arange(len(self.rows), dtype=np.int32)), NO_COPIES
        copies = self.copies(job)
        way = self.built or DirectSearch(self.formula, self.rows, copies.distinct_ids())
        return way, NO_COPIES if distinct else copies.following

    def build(self, job: Job) -> None:
        with self._building():
            if self.built is None and self.screens:
                self.use_screen(self.screens[0], job)
            elif self.built is None and self.family.other_index:
                self.built = self.family.other_index(
                    self.formula, self.rows, self.copies(job).distinct_ids(), job
                )

    def review(self, way: Search, job: Job) -> Search:
        """The way to search for the next block: the same, or the same cells with a wider screen."""
        current = self.built
        if not (isinstance(way, ScreenedSearch) and isinstance(current, ScreenedSearch)):
            return way
        widest = self.screens[-1]
        if type(current.screen) is not widest and current.saving_with(widest) >= self._build_cycles:
            with self._building():
                if self.built is current:
                    self.use_screen(widest, job)
        return self.built or way

    def use_screen(self, kind: type[Screen], job: Job) -> None:
        cells: Cells = (
            self.built.cells
            if isinstance(self.built, ScreenedSearch)
            else lay_out(self.formula, self.rows, self.copies(job).distinct_ids(), job)
        )
        screen = encode_cells(self.formula, self.rows, cells, kind, job)
        self.built = ScreenedSearch(self.formula, self.rows, cells, screen)
