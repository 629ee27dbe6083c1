"""What a search keeps for a block of queries. A collector knows nothing of how rows are found."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from nearkin.compiled.decorators import inlined, kernel, record
from nearkin.compiled.processor import TILE
from nearkin.compiled.tiles import Array, count_tiles

# The key of a place that no row has filled. It ranks after everything.
_EMPTY = np.iinfo(np.int64).max

_SCRAMBLE = 0x2545F4914F6CDD1D


class Collector(Protocol):
    @property
    def limits(self) -> Array:
        """For each query, the distance beyond which no row matters. It only falls."""

    def offer(self, query: int, distance: float, row: int) -> bool:
        """Consider a row that is not beyond the limit. False means that no later copy of it is wanted."""

    def branch(self) -> Self:
        """An empty collector with the same limits, for another thread."""


@inlined
def offer_copies(collector: Collector, query: int, distance: float, row: int, following: Array) -> bool:
    """Offer a row and its copies. Returns whether they were within the query's limit."""
    if distance > collector.limits[query]:
        return False
    while row >= 0 and collector.offer(query, distance, row):
        row = following[row] if len(following) else -1
    return True


def _padded(limits: Array | float, queries: int) -> Array:
    """Limits in whole tiles. No row is within reach of a spare lane."""
    padded = np.empty(count_tiles(queries) * TILE)
    padded[:queries], padded[queries:] = limits, -np.inf
    return padded


@inlined
def _precedes(key: int, row: int, other_key: int, other_row: int) -> bool:
    """Order by key, then id, with no branch: the lower id takes one off its key."""
    return key - (row < other_row) < other_key


@inlined
def _partition(keys: Array, ids: Array, low: int, high: int) -> int:
    """Put a pivot in its place among ``low:high``, with the lesser pairs of key and id before it."""
    last = high - 1
    # A scrambled choice of pivot, so that no order of arrival is a bad one.
    pivot = low + (
        (((keys[low] ^ keys[last] ^ ids[last]) + high) * _SCRAMBLE >> 32 & 0x7FFFFFFF) * (high - low) >> 31
    )
    pivot_key, pivot_id = keys[pivot], ids[pivot]
    keys[pivot], ids[pivot] = keys[last], ids[last]
    place = low
    for at in range(low, last):  # every step swaps, so there is no branch to mispredict
        key, row = keys[at], ids[at]
        keys[at], ids[at] = keys[place], ids[place]
        keys[place], ids[place] = key, row
        place += _precedes(key, row, pivot_key, pivot_id)
    keys[last], ids[last] = keys[place], ids[place]
    keys[place], ids[place] = pivot_key, pivot_id
    return place


@kernel
def _sort_lists(keys: Array, ids: Array, starts: Array, wanted: int, ends: Array) -> None:
    """Quicksort each list ``starts[i]:starts[i + 1]`` as far as its first ``wanted`` places."""
    for at in range(len(starts) - 1):
        depth, ends[0] = 0, starts[at + 1]
        for place in range(starts[at], min(starts[at] + wanted, starts[at + 1])):
            while ends[depth] > place:
                ends[depth + 1] = _partition(keys, ids, place, ends[depth])
                depth += 1
            depth -= 1


@record
class Nearest(NamedTuple):
    """The k nearest rows. Candidates gather in a list with some room to spare, cut back to k when full.

    The keys are the distances' bits. These order as the distances do, with NaN after infinity.
    """

    limits: Array
    k: int
    filled: Array
    keys: Array
    ids: Array

    @classmethod
    def empty(cls, queries: int, k: int, limits: Array | float = np.inf) -> Self:
        keys, ids = np.empty((2, queries, k + 1 + k // 3), np.int64)
        keys.fill(_EMPTY)
        ids[:] = np.arange(ids.shape[1])  # empty places differ, so that they sort quickly
        return cls(_padded(limits, queries), k, np.zeros(queries, np.int64), keys, ids)

    def branch(self) -> Self:
        return self.empty(len(self.keys), self.k, self.limits[: len(self.keys)])

    def offer(self, query: int, distance: float, row: int) -> bool:
        keys, ids, place = self.keys[query], self.ids[query], self.filled[query]
        key = int(np.float64(distance).view(np.int64))
        was_cut = keys[-1] != _EMPTY
        if was_cut and not _precedes(key, row, keys[self.k - 1], ids[self.k - 1]):
            return False
        keys[place], ids[place] = key, row
        self.filled[query] = place + 1
        if place + 1 == len(keys):
            low, high = 0, len(keys)
            while high - low > 1:  # quickselect: the k-th best ends at k - 1, after the better ones
                pivot = _partition(keys, ids, low, high)
                low, high = (pivot + 1 if pivot < self.k else low), (pivot if pivot >= self.k - 1 else high)
            self.filled[query] = self.k
            kth_best = np.int64(keys[self.k - 1]).view(np.float64)
            if kth_best < self.limits[query]:
                self.limits[query] = kth_best
        return True

    @classmethod
    def merge(cls, branches: list[Self], which: Array, distances: Array, ids: Array) -> None:
        """Write the neighbours, in order of distance and then id, to these rows of the results."""
        # Rows left behind by a cut are still in the lists. They are real rows, and rank after the k-th.
        keys, listed = branches[0].keys, branches[0].ids
        if len(branches) > 1:
            keys = np.concatenate([branch.keys for branch in branches], axis=1)
            listed = np.concatenate([branch.ids for branch in branches], axis=1)
        k, width = branches[0].k, keys.shape[1]
        starts = np.arange(0, keys.size + 1, width)
        _sort_lists(keys.ravel(), listed.ravel(), starts, k, np.empty(width + 1, np.int64))
        distances[which], ids[which] = keys[:, :k].view(np.float64), listed[:, :k]


class Matches(NamedTuple):
    """Pairs of a query and a row, in order of query, distance and id."""

    queries: Array
    distances: Array
    ids: Array


@record
class Within(NamedTuple):
    """The rows within each query's radius. Once it is full, it only counts the distinct ones."""

    limits: Array
    found: Array  # one number
    queries: Array
    distances: Array
    ids: Array

    @classmethod
    def empty(cls, radii: Array, room: int) -> Self:
        lists = np.empty(room, np.int64), np.empty(room), np.empty(room, np.int64)
        return cls(_padded(radii, len(radii)), np.zeros(1, np.int64), *lists)

    def branch(self) -> Self:
        return self.empty(self.limits, len(self.ids))

    def offer(self, query: int, distance: float, row: int) -> bool:
        if distance != distance:
            return False
        place = self.found[0]
        if place < len(self.ids):
            self.queries[place], self.distances[place], self.ids[place] = query, distance, row
        self.found[0] += 1
        return bool(place < len(self.ids))

    @classmethod
    def merge(cls, branches: list[Self]) -> Matches:
        queries, distances, ids = (
            np.concatenate([getattr(branch, name)[: branch.found[0]] for branch in branches])
            for name in Matches._fields
        )
        order = queries.astype(np.uint16).argsort(kind="stable")  # a radix sort; blocks are far smaller
        matches = Matches(queries[order], distances[order], ids[order])
        starts = matches.queries.searchsorted(np.arange(len(branches[0].limits) + 1))
        _sort_lists(
            matches.distances.view(np.int64), matches.ids, starts, len(ids), np.empty(len(ids) + 1, np.int64)
        )
        return matches
