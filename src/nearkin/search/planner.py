"""What to build for a set of rows, and when.

Nothing is built until the queries so far would have paid for it, so a few queries cost no more than
reading the rows, and many cost at most twice what the best choice in hindsight would have.
"""

import os
import threading

import numpy as np

from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.measures.base import Formula
from nearkin.search.cells import Cells, encode_cells, lay_out
from nearkin.search.copies import NO_COPIES, Copies, find_copies
from nearkin.search.direct import DirectSearch
from nearkin.search.routes import Search
from nearkin.search.screened import ScreenedSearch
from nearkin.search.screens import screens_for
from nearkin.search.screens.base import Screen

# Cells cost about as much to build as this many direct queries. Below the least work, even loading
# their kernels would not pay.
_QUERIES_PER_BUILD = 16
_LEAST_CYCLES_PER_BUILD = 1e8


def _make_build_lock() -> None:
    global _building
    _building = threading.RLock()


_building: threading.RLock
_make_build_lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_make_build_lock)  # its holder may not exist in the child


class Planner:
    """Starts with the direct search, moves to the narrowest screen, and widens that if it stops paying."""

    def __init__(self, formula: Formula, rows: Array) -> None:
        self.formula, self.rows = formula, rows
        self.screens = screens_for(formula, rows.shape[1])
        self.screened: ScreenedSearch | None = None
        self._copies: Copies | None = None
        self._query_cycles = len(rows) * formula.cost(rows.shape[1])
        self._build_cycles = max(_QUERIES_PER_BUILD * self._query_cycles, _LEAST_CYCLES_PER_BUILD)
        self._direct_cycles = 0.0

    def copies(self, job: Job) -> Copies:
        if self._copies is None:
            with _building:
                self._copies = self._copies or find_copies(self.rows, job)
        return self._copies

    def choose(self, queries: int, distinct: bool, job: Job) -> tuple[Search, Array]:
        """The way to search for so many more queries, and the chain of copies to follow from each row."""
        self._direct_cycles += queries * self._query_cycles
        if self.screened is None and self.screens and self._direct_cycles >= self._build_cycles:
            with _building:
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
            with _building:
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
