"""The index that a model holds. It is replaced, and never changed, so its ids are its rows' positions."""

from collections.abc import Iterator
from typing import Any, Self, cast

import numpy as np

from nearkin.compiled.threads import cached_property, with_threads
from nearkin.compiled.tiles import Array
from nearkin.measures import FittedMeasure, Metric, fit_metric
from nearkin.measures.formulas import Rows, joined, rows_at, words_of
from nearkin.measures.inputs import refuse_empty
from nearkin.search.arguments import allowed_by, checked_k
from nearkin.search.collectors import EVERY_ROW, Matches
from nearkin.search.copies import find_copies
from nearkin.search.devices import check_device
from nearkin.search.index import Index
from nearkin.search.neighborhoods import Neighborhoods, NeighborhoodSearch
from nearkin.search.opening import fresh_state
from nearkin.search.planner import Planner
from nearkin.search.routes import Progress
from nearkin.search.scan import Scan
from nearkin.search.segments import Segments, SegmentStore
from nearkin.search.stores import Request


class FixedIndex(Index):
    """It adds what votes need: neighbourhoods with their ties, in which identical rows are counted."""

    @property
    def _view(self) -> Segments:
        return cast(SegmentStore, self._core.store).view

    @property
    def _scan(self) -> Scan:
        return self._view.parts[0].scan

    @property
    def planner(self) -> Planner:
        return self._scan.planner

    def extended(self, X: Any) -> Self:
        """A new index of these rows and then those of ``X``, under the same fitted measure."""
        measure, rows, more = self.measure.encode_beside(self._scan.rows, X)
        return self._like(measure, joined(rows, more))

    def take(self, positions: Array) -> Self:
        """A new index of some of the rows, in this order, under the same fitted measure."""
        rows = rows_at(self._scan.rows, positions)
        refuse_empty(rows)
        return self._like(self.measure, rows)

    def _like(self, measure: FittedMeasure, rows: Rows) -> Self:
        return self._keeping(fresh_state(measure, rows, self._algorithm, self.n_jobs, self._device))

    @classmethod
    def taking(cls, X: Any, metric: Metric, n_jobs: int | None, device: str) -> Self:
        """An index that makes no copy of ``X``, which nothing may then write to."""
        check_device(device)
        measure, rows = with_threads(n_jobs, fit_metric, metric, X)
        return cls._keeping(fresh_state(measure, rows, "auto", n_jobs, device))

    @classmethod
    def _keeping(cls, state: dict[str, Any]) -> Self:
        index = object.__new__(cls)
        index.__setstate__(state | {"owns_rows": True})
        return index

    @cached_property
    def nbytes(self) -> int:
        """Of its encoded rows, roughly."""
        rows = self._scan.rows
        return int((rows if isinstance(rows, np.ndarray) else words_of(rows)[0]).nbytes)

    def nearest_within(
        self, Q: Any, k: int, limits: Array | None, among: Array | None
    ) -> tuple[Array, Array]:
        """As ``query``, for a caller who has rows within these limits already. Spare places rank last."""
        view, queries = self._encode(self.measure, self._view, Q)
        request = Request(self._job(), allowed=allowed_by(among, len(self)))
        return cast(Segments, view).nearest(queries, k, request, limits)

    def matches_within(self, Q: Any, radii: Array, among: Array | None) -> list[Matches]:
        """As ``query_radius``, before the matches are split by query."""
        view, queries = self._encode(self.measure, self._view, Q)
        return view.within(queries, radii, Request(self._job(), allowed=allowed_by(among, len(self))))

    def neighborhoods(
        self,
        Q: Any = None,
        k: int = 10,
        *,
        rows: Array | None = None,
        limits: Array | None = None,
        progress: Progress | None = None,
    ) -> tuple[int, Iterator[Neighborhoods]]:
        """For votes: the number of queries, and batches of their ``k`` nearest rows with all ties.

        Identical rows share one entry. Rows with no column in common with the query are left out.
        With no ``Q``, the queries are the index's own ``rows``, or all of them, each among the others.
        Rows beyond a query's ``limits`` are left out.
        """
        k = checked_k(k, self._view, EVERY_ROW, among_others=Q is None)
        chosen = slice(None) if rows is None else rows
        scan, queries = (self._scan, self._scan.rows[chosen]) if Q is None else self._scan_for(Q)
        own = self.first_copies[chosen] if Q is None else None
        search = NeighborhoodSearch(scan, queries, self._copy_counts, own, self._job(), limits)
        return len(queries), search.batches(k, progress)

    def distinct_neighborhoods(
        self, Q: Any, k: int, progress: Progress | None = None
    ) -> tuple[int, Iterator[Neighborhoods], Array]:
        """The same with identical queries searched for once, and each one's position among those."""
        k = checked_k(k, self._view, EVERY_ROW, among_others=False)
        scan, queries = self._scan_for(Q)
        firsts, positions = np.unique(find_copies(queries, self._job()).firsts(), return_inverse=True)
        if len(firsts) < len(queries):
            if progress:
                progress(len(queries) - len(firsts))
            queries = queries[firsts]
        search = NeighborhoodSearch(scan, queries, self._copy_counts, None, self._job())
        return len(firsts), search.batches(k, progress), positions

    @cached_property
    def first_copies(self) -> Array:
        """For each row, the id of the first row whose encoded values are the same, bit for bit."""
        return self._scan.planner.copies(self._job()).firsts()

    @cached_property
    def _copy_counts(self) -> Array:
        return np.bincount(self.first_copies)

    def first_copies_among(self, Q: Any) -> Array:
        """The same for some queries."""
        return find_copies(self._scan_for(Q)[1], self._job()).firsts()

    def _scan_for(self, Q: Any) -> tuple[Scan, Rows]:
        view, queries = self._job().lend(self._encode, self.measure, self._view, Q)
        return cast(Segments, view).parts[0].scan, queries
