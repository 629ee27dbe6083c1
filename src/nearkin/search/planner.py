"""What to build for a set of rows, and when.

Nothing is built until the queries so far would have paid for it, so a few queries cost no more than
reading the rows, and many cost at most twice what the best choice in hindsight would have.
"""

from typing import Any, NamedTuple, cast

import numpy as np

from nearkin.compiled.threads import Job, ProcessLocks, cached_property
from nearkin.compiled.tiles import Array
from nearkin.measures.formulas import Formula, Rows
from nearkin.search.cells import Cells, encode_cells, lay_out
from nearkin.search.copies import NO_COPIES, Copies, find_copies
from nearkin.search.direct import DirectSearch
from nearkin.search.families import family_of, split_importance
from nearkin.search.forecast import tree_is_quicker
from nearkin.search.routes import Route, Search
from nearkin.search.screened import QUERIES_PER_PASS, ScreenedSearch
from nearkin.search.screens.base import Screen
from nearkin.search.sifting import LEAST_SCOUTED
from nearkin.search.trees.kd_tree import KdTree
from nearkin.search.trees.nodes import Tree, pack_points
from nearkin.search.trees.walk import TreeSearch

# Cells or a tree cost about as much to build as this many direct queries. Below the least work, even
# loading their kernels would not pay; and below the warm one, nor would the Python around them.
_QUERIES_PER_BUILD = 16
_QUERIES_PER_COPY = 3
_LEAST_CYCLES_PER_BUILD = 1e8
_LEAST_WARM_CYCLES = 4e6

# Grouping rows by place takes about so many cycles a row, which a few screened queries would not win back.
_GROUPING_CYCLES = 1500

_built_before: set[tuple[Any, ...]] = set()  # the kinds of build whose kernels this process has loaded


class Planner:
    """Starts with the direct search, and moves to a k-d tree or to the narrowest screen.

    A screen's cells take the rows in turn at first, and later by place. A screen that stops paying even then
    is widened. Bits and sparse rows have an index of their own.
    """

    def __init__(self, formula: Any, rows: Rows, algorithm: str = "auto") -> None:
        self.formula, self.rows, self.algorithm = formula, rows, algorithm
        self.family = family_of(formula)
        self.screens = self.family.screens_for(rows.shape[1])
        self.built: Search | None = None
        self._copies: Copies | None = None
        self._kd_tree: KdTree | None = None
        self._card_search: Any = None
        self._query_cycles = len(rows) * formula.cost(rows.shape[1])
        self._direct_cycles = 0.0
        self._queries = 0
        self._is_by_place = False
        self._building = ProcessLocks()

    @cached_property
    def choice(self) -> str:
        """What it builds: "kd_tree" or "scan"."""
        if self.algorithm != "auto":
            return self.algorithm
        return "kd_tree" if tree_is_quicker(self.formula, self.rows) else "scan"

    @property
    def _kind_of_build(self) -> tuple[Any, ...]:
        """What decides the kernels that it takes."""
        return type(self.formula), getattr(self.rows, "dtype", None), self.choice, self.screens

    def copies(self, job: Job) -> Copies:
        if self._copies is None:
            with self._building.own():
                self._copies = self._copies or find_copies(self.rows, job)
        return self._copies

    def kd_tree(self, job: Job) -> KdTree:
        """The tree of the distinct rows."""
        if self._kd_tree is None:
            with self._building.own():
                self._kd_tree = self._kd_tree or KdTree.build(
                    self.rows, self.copies(job).distinct_ids(), split_importance(self.formula, self.rows), job
                )
        return self._kd_tree

    def _on_card(self, job: Job) -> Search:
        from nearkin.search.gpu.search import CardSearch  # which loads PyTorch

        with self._building.own():
            self._card_search = self._card_search or CardSearch.build(
                self.formula, self.rows, self.copies(job), job
            )
        return cast(Search, self._card_search._replace(job=job))

    def _is_paid_for(self, queries: int) -> bool:
        self._direct_cycles += queries * self._query_cycles
        if self.family.builds_at_once or self.algorithm == "kd_tree":
            return True
        if self._direct_cycles < max(_QUERIES_PER_BUILD * self._query_cycles, _LEAST_WARM_CYCLES):
            return False
        return self._direct_cycles >= _LEAST_CYCLES_PER_BUILD or self._kind_of_build in _built_before

    def try_lending_rows(self, share: float, queries: int) -> bool:
        """Whether these queries are best served by a copy of a share of the rows, with nothing built here.

        Such copies count towards a build, as direct queries do.
        """
        alone = min(queries, _QUERIES_PER_BUILD)
        apart = share * (alone + _QUERIES_PER_COPY)
        if self.built or 2 * apart > alone or self._direct_cycles >= _QUERIES_PER_BUILD * self._query_cycles:
            return False
        self._direct_cycles += apart * self._query_cycles
        return True

    def _repays_grouping(self) -> bool:
        return self._queries * self.screens[0].cost(self.rows.shape[1]) >= _GROUPING_CYCLES

    def choose(self, queries: int, distinct: bool, job: Job) -> tuple[Search, Array]:
        """The way to search for so many more queries, and the chain of copies to follow from each row."""
        if job.device == "cuda":
            return self._on_card(job), NO_COPIES if distinct else self.copies(job).following
        self._queries += queries + QUERIES_PER_PASS
        if self.built is None and self._is_paid_for(queries) and len(self.rows) >= self.family.least_rows:
            self.build(job)
        if isinstance(self.built, ScreenedSearch) and not self._is_by_place and self._repays_grouping():
            with self._building.own():
                if not self._is_by_place:
                    self.use_screen(self.screens[0], job)
        if self.built is None and not distinct:
            return DirectSearch(self.formula, self.rows, np.arange(len(self.rows), dtype=np.int32)), NO_COPIES
        copies = self.copies(job)
        way = self.built or DirectSearch(self.formula, self.rows, copies.distinct_ids())
        if isinstance(way, ScreenedSearch):
            way = _Reviewed(self, way, job)
        return way, NO_COPIES if distinct else copies.following

    def choose_for_boxes(self, boxes: int, job: Job) -> tuple[Tree, Array]:
        """The same for boxes. Without a k-d tree, the rows are tiled in their own order for this call."""
        if self._kd_tree or (self.algorithm != "scan" and self._is_paid_for(boxes)):
            return self.kd_tree(job).tree, self.copies(job).following
        return pack_points(self.rows, np.arange(len(self.rows), dtype=np.int32), job), NO_COPIES

    def build(self, job: Job) -> None:
        with self._building.own():
            if self.built is None and self.choice == "kd_tree":
                self.built = TreeSearch(self.formula, *self.kd_tree(job))
            elif self.built is None and self.screens and len(self.rows) >= LEAST_SCOUTED:
                self.use_screen(self.screens[0], job, self._repays_grouping())
            elif self.built is None and self.family.other_index:
                self.built = self.family.other_index(
                    self.formula, self.rows, self.copies(job).distinct_ids(), job
                )
        _built_before.add(self._kind_of_build)

    def review(self, job: Job) -> ScreenedSearch:
        """The search for the next block: the same, unless its screen has passed too many rows in vain."""
        current, widest = cast(ScreenedSearch, self.built), self.screens[-1]
        build_cycles = max(_QUERIES_PER_BUILD * self._query_cycles, _LEAST_CYCLES_PER_BUILD)
        can_be_sharper = type(current.screen) is not widest or not self._is_by_place
        if can_be_sharper and current.saving_with(widest) >= build_cycles:
            with self._building.own():
                if self.built is current:
                    self.use_screen(widest if self._is_by_place else self.screens[0], job)
        return cast(ScreenedSearch, self.built)

    def use_screen(self, kind: type[Screen], job: Job, by_place: bool = True) -> None:
        cells: Cells = (
            cast(ScreenedSearch, self.built).cells
            if self._is_by_place
            else lay_out(self.formula, self.rows, self.copies(job).distinct_ids(), by_place, job)
        )
        screen = encode_cells(self.formula, self.rows, cells, kind, job)
        self.built, self._is_by_place = ScreenedSearch(self.formula, self.rows, cells, screen), by_place


class _Reviewed(NamedTuple):
    """A screened search whose screen and cells may change from one block to the next."""

    planner: Planner
    first: ScreenedSearch
    job: Job

    @property
    def formula(self) -> Formula:
        return self.first.formula

    def cost(self, queries: int) -> float:
        return self.first.cost(queries)

    def homes(self, queries: Rows, job: Job) -> Array:
        return self.first.homes(queries, job)

    def route(self, queries: Rows, homes: Array, following: Array) -> Route:
        search = self.planner.review(self.job)
        if search.cells is not self.first.cells:
            homes = search.homes(queries, self.job)
        return search.route(queries, homes, following)
