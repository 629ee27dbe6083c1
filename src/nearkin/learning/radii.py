"""Who votes when every row within a radius has a seat."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nearkin.learning.ballots import BLOCK_SIZE, Integers, Voters
from nearkin.learning.polls import Poll
from nearkin.learning.positions import run_positions
from nearkin.learning.weightings import WEIGHTINGS, Floats, Weighting
from nearkin.search import TIE_TOLERANCE, FixedIndex
from nearkin.search.arguments import checked_radii
from nearkin.tables import as_table, is_sparse

_BATCH_MATCHES = 2**19


class RadiusBallots(Voters):
    """The voters of queries that each have some. `sizes` says how many."""

    def __init__(
        self,
        numbers: Integers,
        sizes: Integers,
        distances: Floats,
        ids: Integers,
        counts: Integers,
        held_out: Integers | None,
    ) -> None:
        self.numbers, self.held_out = numbers, held_out
        self.answered = np.ones(len(numbers), bool)
        self.queries = np.arange(len(numbers)).repeat(sizes)
        self.distances, self.ids, self.counts = distances, ids, counts
        self._sizes = sizes

    def weigh(self, weighting: Weighting) -> Floats:
        starts = self._sizes.cumsum() - self._sizes
        if weighting in WEIGHTINGS.values():  # these go by a voter's own distance and the nearest alone
            return weighting(np.array([self.distances[starts].repeat(self._sizes), self.distances]).T)[:, 1]
        weights = np.empty(len(self.ids))
        for size in np.unique(self._sizes):
            lines = starts[self._sizes == size, None] + np.arange(size)
            weights[lines] = weighting(self.distances[lines])
        return weights


class Found(NamedTuple):
    """Each query's run of rows, nearest first."""

    ends: Integers
    sizes: Integers
    distances: Floats
    ids: Integers

    def blocks(self, runs: Integers, breadth: int) -> Iterator[tuple[Integers, Integers, Floats, Integers]]:
        """Yield blocks of the runs that are not empty: their places in `runs`, sizes, distances and ids."""
        places = np.flatnonzero(self.sizes[runs])
        sizes = self.sizes[runs[places]]
        cuts = np.flatnonzero(np.diff((sizes.cumsum() - sizes) * breadth // BLOCK_SIZE, prepend=-1))
        for low, high in pairwise([*cuts, len(places)]):
            entries = run_positions(self.ends[runs[places[low:high]]], sizes[low:high])
            yield places[low:high], sizes[low:high], self.distances[entries], self.ids[entries]


def find_within(index: FixedIndex, queries: Any, radius: Any) -> Found:
    """Search around some queries or, with none, around each row. The runs are in no particular order."""
    if queries is None:
        distances, ids = index.query_radius(None, radius)
        sizes = np.fromiter(map(len, ids), np.int64, len(ids))
        return Found(sizes.cumsum(), sizes, np.concatenate(distances), np.concatenate(ids))
    queries = _with_shape(queries)
    ends, sizes = np.zeros((2, queries.shape[0]), np.int64)
    parts, done = index.matches_within(queries, checked_radii(radius, len(ends)), None), 0
    for part in parts:
        starts = part.starts()
        numbers = part.queries[starts[:-1]]
        ends[numbers], sizes[numbers] = done + starts[1:], np.diff(starts)
        done += len(part.ids)
    all_distances = np.concatenate([np.empty(0), *(part.distances for part in parts)])
    return Found(ends, sizes, all_distances, np.concatenate([ends[:0], *(part.ids for part in parts)]))


def _with_shape(queries: Any) -> Any:
    """In a form whose rows can be counted and picked."""
    if is_sparse(queries):
        return queries.tocsr()
    return queries if isinstance(queries, np.ndarray) and queries.ndim == 2 else as_table(queries)


class Districts:
    """An index for votes within a radius, in which a row with a million copies is as quick as any other.

    It holds each distinct row, and one spare copy of those that repeat, by which a row finds its own
    copies when it is the query.
    """

    def __init__(self, index: FixedIndex) -> None:
        self._first_copies = firsts = index.first_copies
        self._counts = np.bincount(firsts)
        is_first = firsts == np.arange(len(index))
        repeats = np.flatnonzero(~is_first)
        spares = repeats[np.unique(firsts[repeats], return_index=True)[1]]
        self._rows = np.sort(np.concatenate([np.flatnonzero(is_first), spares]))
        self._index = index if len(self._rows) == len(index) else index.take(self._rows)

    def poll(self, queries: Any, radius: float, breadth: int) -> Poll:
        """Poll the rows within a radius of each query, or with no queries those around each row."""
        # A row on the edge must vote whichever way the order of the columns rounds its distance.
        reach = radius * (1 + TIE_TOLERANCE)
        if queries is None:
            return Poll(self._around_rows(reach, breadth), len(self._first_copies), slice(None))
        queries = _with_shape(queries)
        firsts = positions = np.arange(queries.shape[0])
        if len(firsts) * len(self._index) > _BATCH_MATCHES:
            # This reads all the queries before any batch does, so an error gives the right row's number.
            firsts, positions = np.unique(self._index.first_copies_among(queries), return_inverse=True)
        return Poll(self._around_queries(queries, firsts, reach, breadth), len(firsts), positions)

    def _around_queries(
        self, queries: Any, chosen: Integers, reach: float, breadth: int
    ) -> Iterator[RadiusBallots]:
        """A batch at a time, since a wide radius takes in every row for every query."""
        done, step = 0, 1 + _BATCH_MATCHES // len(self._index)
        while len(batch := chosen[done : done + step]):
            found = self._search(queries[batch], reach)
            for numbers, sizes, distances, ids in found.blocks(np.arange(len(batch)), breadth):
                yield RadiusBallots(done + numbers, sizes, distances, ids, self._counts[ids], None)
            done, step = done + step, min(4 * step, 1 + step * _BATCH_MATCHES // (1 + len(found.ids)))

    def _around_rows(self, reach: float, breadth: int) -> Iterator[RadiusBallots]:
        found = self._search(None, reach)
        lists = self._rows.searchsorted(self._first_copies)
        for rows, sizes, distances, ids in found.blocks(lists, breadth):
            counts = self._counts[ids] - (ids == self._first_copies[rows].repeat(sizes))
            yield RadiusBallots(rows, sizes, distances, ids, counts, held_out=rows)

    def _search(self, queries: Any, reach: float) -> Found:
        ends, sizes, distances, positions = find_within(self._index, queries, reach)
        rows = self._rows[positions]
        ids = self._first_copies[rows]
        votes = ids == rows
        if queries is None:
            votes |= ids == self._rows.repeat(sizes)
        before = np.append(0, votes.cumsum())
        return Found(before[ends], before[ends] - before[ends - sizes], distances[votes], ids[votes])
