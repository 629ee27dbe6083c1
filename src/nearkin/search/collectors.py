"""What a search keeps for a block of queries. A collector knows nothing of how rows are found."""

from typing import NamedTuple, Protocol, Self

import numpy as np

from nearkin.compiled.decorators import record
from nearkin.compiled.processor import TILE
from nearkin.compiled.tiles import Array, count_tiles

# An empty place ranks after everything. Read as a float64, its key is NaN.
_EMPTY = np.iinfo(np.int64).max


class Collector(Protocol):
    @property
    def limits(self) -> Array:
        """For each query, the distance beyond which no row matters. It only falls."""

    def offer(self, query: int, distance: float, row: int) -> bool:
        """Consider a row that is not beyond the limit. False means that no later copy of it is wanted."""

    def _branch(self) -> Self:
        """An empty collector with the same limits, for another thread."""


def _padded(limits: Array | float, queries: int) -> Array:
    """Limits in whole tiles. No row is within reach of a spare lane."""
    padded = np.full(count_tiles(queries) * TILE, -np.inf)
    padded[:queries] = limits
    return padded


@record
class Nearest(NamedTuple):
    """The k nearest rows, in a heap with the worst on top.

    The keys are the distances' bits. These order as the distances do, with NaN after infinity.
    """

    limits: Array
    keys: Array
    ids: Array

    @classmethod
    def empty(cls, queries: int, k: int) -> Self:
        return cls(_padded(np.inf, queries), np.full((queries, k), _EMPTY), np.full((queries, k), _EMPTY))

    def _branch(self) -> Self:
        return self.empty(*self.keys.shape)._replace(limits=self.limits.copy())

    def offer(self, query: int, distance: float, row: int) -> bool:
        keys, ids = self.keys[query], self.ids[query]
        key = np.float64(distance).view(np.int64)
        if key > keys[0] or (key == keys[0] and row > ids[0]):
            return False
        hole = 0
        while 2 * hole + 1 < len(keys):
            left, right = 2 * hole + 1, min(2 * hole + 2, len(keys) - 1)
            child = left + (
                (keys[right] > keys[left]) | ((keys[right] == keys[left]) & (ids[right] > ids[left]))
            )
            if key > keys[child] or (key == keys[child] and row > ids[child]):
                break
            keys[hole], ids[hole] = keys[child], ids[child]
            hole = child
        keys[hole], ids[hole] = key, row
        worst = np.int64(keys[0]).view(np.float64)
        if worst < self.limits[query]:
            self.limits[query] = worst
        return True

    @classmethod
    def merge(cls, branches: list[Self]) -> tuple[Array, Array]:
        """Distances and ids, shaped (queries, k), in order of distance and then id."""
        queries, k = branches[0].keys.shape
        keys = np.concatenate([branch.keys for branch in branches], axis=1)
        ids = np.concatenate([branch.ids for branch in branches], axis=1)
        order = np.arange(queries)[:, None], np.lexsort((ids, keys))[:, :k]
        return keys[order].view(np.float64), ids[order]


class Matches(NamedTuple):
    """Pairs of a query and a row, in order of query, distance and id."""

    queries: Array
    distances: Array
    ids: Array


@record
class Within(NamedTuple):
    """The rows within each query's radius. Once it is full, it only counts them."""

    limits: Array
    found: Array  # one number
    queries: Array
    distances: Array
    ids: Array

    @classmethod
    def empty(cls, radii: Array, room: int) -> Self:
        lists = np.empty(room, np.int64), np.empty(room), np.empty(room, np.int64)
        return cls(_padded(radii, len(radii)), np.zeros(1, np.int64), *lists)

    def _branch(self) -> Self:
        return self.empty(self.limits, len(self.ids))

    def offer(self, query: int, distance: float, row: int) -> bool:
        if distance != distance:
            return False
        place = self.found[0]
        if place < len(self.ids):
            self.queries[place], self.distances[place], self.ids[place] = query, distance, row
        self.found[0] += 1
        return True

    @classmethod
    def merge(cls, branches: list[Self]) -> Matches:
        queries, distances, ids = (
            np.concatenate([getattr(branch, name)[: branch.found[0]] for branch in branches])
            for name in Matches._fields
        )
        order = np.lexsort((ids, distances, queries))
        return Matches(queries[order], distances[order], ids[order])
