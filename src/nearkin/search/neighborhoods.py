"""What a vote needs: the k nearest rows and all that tie with the k-th, with copies counted, not listed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final, NamedTuple

import numpy as np

from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.measures.formulas import Rows
from nearkin.search.collectors import Matches
from nearkin.search.routes import Progress
from nearkin.search.scan import Scan
from nearkin.search.stores import Request

#: Distances that differ by no more than this share are tied. It covers summing columns in another order.
TIE_TOLERANCE: Final = 1e-12

_BATCH_ENTRIES = 2**20


class Neighborhoods(NamedTuple):
    """A batch of queries. The i-th owns entries ``starts[i]:starts[i + 1]``, in order of distance and id."""

    queries: Array  # their positions among all the queries
    starts: Array
    distances: Array
    ids: Array  # the first copy of each distinct row
    counts: Array  # the identical rows that each entry stands for


@dataclass
class NeighborhoodSearch:
    scan: Scan
    queries: Rows
    copy_counts: Array  # by first copy
    own: Array | None  # where the queries are rows: the first copy of each, which then counts for one fewer
    job: Job
    limits: Array | None = None  # for each query, a distance beyond which no row is wanted

    def batches(self, k: int, progress: Progress | None) -> Iterator[Neighborhoods]:
        """Batches of bounded size. The queries with very many ties come last."""
        # A few rows beyond the k-th hold most ties, so few queries need a second search.
        distinct = self.scan.planner.copies(self.job).distinct
        width = min(distinct, k + (self.own is not None) + 2 + k // 8)
        tied_numbers, tied_cutoffs = [], []
        step = 1 + _BATCH_ENTRIES // width
        for start in range(0, len(self.queries), step):
            queries = self.queries[start : start + step]
            limits = None if self.limits is None else self.limits[start : start + step]
            request = Request(self.job, progress)
            distances, ids = self.scan.nearest(queries, width, request, limits, distinct=True)
            numbers = np.arange(start, start + len(queries))
            before_kth = self._count_others(numbers[:, None], ids).cumsum(axis=1) < k
            kth_best = distances[numbers - start, before_kth[:, :-1].sum(axis=1)]
            with np.errstate(over="ignore"):
                cutoffs = np.fmin(kth_best * (1 + TIE_TOLERANCE), np.inf if limits is None else limits)
            inside = distances <= cutoffs[:, None]
            if width < distinct and inside[:, -1].any():
                sure = ~inside[:, -1]
                tied_numbers.append(numbers[~sure])
                tied_cutoffs.append(cutoffs[~sure])
                numbers, distances, ids, inside = numbers[sure], distances[sure], ids[sure], inside[sure]
            if len(numbers):
                yield self._batch(numbers, Matches(inside.nonzero()[0], distances[inside], ids[inside]))
        if tied_numbers:
            yield from self._tied_batches(np.concatenate(tied_numbers), np.concatenate(tied_cutoffs))

    def _tied_batches(self, numbers: Array, cutoffs: Array) -> Iterator[Neighborhoods]:
        size = 1 + _BATCH_ENTRIES // len(self.scan.rows)  # safe even if every row ties
        while len(numbers):
            parts = self.scan.within(
                self.queries[numbers[:size]], cutoffs[:size], Request(self.job), distinct=True
            )
            matches = Matches.joined(parts)
            yield self._batch(numbers[:size], matches)
            numbers, cutoffs = numbers[size:], cutoffs[size:]
            size = min(4 * size, 1 + size * _BATCH_ENTRIES // len(matches.ids))

    def _count_others(self, numbers: Array, ids: Array) -> Array:
        counts: Array = self.copy_counts[ids]
        return counts if self.own is None else counts - (ids == self.own[numbers])

    def _batch(self, numbers: Array, matches: Matches) -> Neighborhoods:
        """From matches whose queries are positions in ``numbers``."""
        counts = self._count_others(numbers[matches.queries], matches.ids)
        if self.own is not None:
            matches, counts = Matches(*(field[counts > 0] for field in matches)), counts[counts > 0]
        starts = matches.queries.searchsorted(np.arange(len(numbers) + 1))
        return Neighborhoods(numbers, starts, matches.distances, matches.ids, counts)
