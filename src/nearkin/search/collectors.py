"""What a search keeps for a block of queries. A collector knows nothing of how rows are found."""

from typing import Final, NamedTuple, Protocol, Self

import numpy as np

from nearkin.compiled.decorators import inlined, kernel, record
from nearkin.compiled.processor import TILE
from nearkin.compiled.strips import prefetch
from nearkin.compiled.tiles import Array, count_tiles
from nearkin.search.sorting import SCRATCH, SHORT, merge_lists, precedes, sort_lists, sort_places

#: As a mask of the rows that a search may find, it allows them all.
EVERY_ROW: Final = np.empty(0, bool)

#: The key of a place that no row has filled. It is a NaN that ranks after any other.
EMPTY_KEY: Final = np.iinfo(np.int64).max

_MOST_KEPT_SORTED = 32  # up to this k, an insertion costs less than the rows that a stale limit lets in
_LINES_AHEAD = 8  # a query's place in the results is fetched while the ones before it are sorted


class Collector(Protocol):
    @property
    def limits(self) -> Array:
        """For each query, the distance beyond which no row matters. It only falls."""

    @property
    def allowed(self) -> Array:
        """A flag for each row that it may keep, or EVERY_ROW."""

    def offer(self, query: int, distance: float, row: int) -> bool:
        """Consider a row that is not beyond the limit. False means that no later copy of it is wanted."""

    def wants(self, query: int, distance: float, row: int) -> bool:
        """False if it would keep neither this row nor any later copy of it."""

    def appetite(self) -> int:
        """How many near rows would let it lower a limit, or 0 if none would."""

    def tighten(self, query: int) -> None:
        """Lower the limit now, if that is cheap. A walk calls it before it chooses where to go next."""

    def forget(self, query: int) -> None:
        """Keep only the limit that its rows give, since they will be offered again."""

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


@record
class Nearest(NamedTuple):
    """The k nearest rows. Candidates gather in a list with some room to spare, cut back to k when full.

    A short list stays sorted from then on. The keys are the distances' bits, which order as the distances do,
    with NaN after infinity.
    """

    limits: Array
    k: int
    allowed: Array
    filled: Array  # for each query, its candidates, and whether they have been cut
    lists: Array  # for each query, the keys and the ids
    scratch: Array

    @classmethod
    def empty(cls, queries: int, k: int, limits: Array | float = np.inf, allowed: Array = EVERY_ROW) -> Self:
        room = k + min(k - 1, 12) + k // 3
        lists = np.empty((queries, 2, room), np.int64)
        filled, scratch = np.zeros((queries, 2), np.int64), np.empty(SCRATCH, np.int64)
        return cls(_padded(limits, queries), k, allowed, filled, lists, scratch)

    def branch(self) -> Self:
        return self.empty(len(self.lists), self.k, self.limits[: len(self.lists)], self.allowed)

    def offer(self, query: int, distance: float, row: int) -> bool:
        if len(self.allowed) and not self.allowed[row]:
            return True
        if not self.wants(query, distance, row):
            return False
        key, place = int(np.float64(distance).view(np.int64)), self.filled[query, 0]
        keys, ids = self.lists[query, 0], self.lists[query, 1]
        if self.filled[query, 1] and self.k <= _MOST_KEPT_SORTED:
            place -= 1
            while place and precedes(key, row, keys[place - 1], ids[place - 1]):
                keys[place], ids[place] = keys[place - 1], ids[place - 1]
                place -= 1
            keys[place], ids[place] = key, row
            self.lower(query, keys[self.k - 1])
            return True
        keys[place], ids[place] = key, row
        self.filled[query, 0] = place + 1
        if place + 1 == len(keys):
            self.cut(query)
        return True

    def wants(self, query: int, distance: float, row: int) -> bool:
        key, kth = int(np.float64(distance).view(np.int64)), self.k - 1
        return not self.filled[query, 1] or precedes(
            key, row, self.lists[query, 0, kth], self.lists[query, 1, kth]
        )

    def cut(self, query: int) -> None:
        """Keep k candidates, with the k-th best last."""
        keys, ids = self.lists[query, 0], self.lists[query, 1]
        if self.filled[query, 0] > 1:
            sort_places(keys, ids, self.filled[query, 0], self.k - 1, self.k, self.scratch)
        self.filled[query, 0], self.filled[query, 1] = self.k, True
        self.lower(query, keys[self.k - 1])

    def appetite(self) -> int:
        return self.k

    def tighten(self, query: int) -> None:
        count = self.filled[query, 0]
        if self.filled[query, 1] or count < self.k:
            return
        if 2 * count > 3 * self.k:
            self.cut(query)
            return
        worst = 0  # of so few, it is nearly as low as the k-th best, and takes no sorting
        for place in range(count):
            worst = max(worst, self.lists[query, 0, place])
        self.lower(query, worst)

    def forget(self, query: int) -> None:
        self.tighten(query)
        self.filled[query, 0] = self.filled[query, 1] = 0

    def lower(self, query: int, key: int) -> None:
        limit = np.int64(key).view(np.float64)
        if limit < self.limits[query]:
            self.limits[query] = limit

    @classmethod
    def merge(cls, branches: list[Self], which: Array, distances: Array, ids: Array) -> None:
        """Write the neighbours, in order of distance and then id, to these rows of the results."""
        keys = distances.view(np.int64)
        if len(branches) == 1:
            _write_nearest(branches[0], which, keys, ids)
            return
        found = np.empty((len(branches), 2, len(which), branches[0].k), np.int64)
        for number, branch in enumerate(branches):
            _write_nearest(branch, np.arange(len(which)), *found[number])
            if number:
                merge_lists(*found[0], *found[number])
        keys[which], ids[which] = found[0]


@kernel
def _write_nearest(nearest: Nearest, which: Array, keys: Array, ids: Array) -> None:
    """Places that no row has filled get a NaN that ranks last, and the id 0."""
    for query in range(len(which)):
        ahead = which[min(query + _LINES_AHEAD, len(which) - 1)]
        for line in (keys[ahead], ids[ahead]):
            prefetch(line, 0)
            prefetch(line, line.nbytes - 1)
        found_keys, found_ids, count = (
            nearest.lists[query, 0],
            nearest.lists[query, 1],
            nearest.filled[query, 0],
        )
        is_sorted = nearest.filled[query, 1] and count == nearest.k and len(found_keys) <= SHORT
        if not is_sorted:
            sort_places(found_keys, found_ids, count, 0, min(count, nearest.k), nearest.scratch)
        for place in range(nearest.k):
            keys[which[query], place] = found_keys[place] if place < count else EMPTY_KEY
            ids[which[query], place] = found_ids[place] if place < count else 0


class Matches(NamedTuple):
    """Pairs of a query and a row. Each query's lie together, in order of distance and id."""

    queries: Array
    distances: Array
    ids: Array

    def sorted(self) -> "Matches":
        """Any pairs, in order of query, distance and id."""
        is_grouped = (self.queries[1:] >= self.queries[:-1]).all()
        if is_grouped:
            queries, distances, ids = self
        else:
            narrowest = np.min_scalar_type(self.queries.max())  # NumPy has a radix sort for 16 bits
            order = self.queries.astype(narrowest).argsort(kind="stable")
            queries, distances, ids = (field[order] for field in self)
        matches = Matches(queries, distances, ids)
        sort_lists(distances.view(np.int64), ids, matches.starts(), np.empty(SCRATCH, np.int64))
        return matches

    def starts(self) -> Array:
        """Where each query's pairs start, and where the last end."""
        is_start = np.ones(len(self.queries) + 1, bool)
        np.not_equal(self.queries[1:], self.queries[:-1], out=is_start[1:-1])
        return np.flatnonzero(is_start)

    @classmethod
    def joined(cls, parts: "list[Matches]") -> "Matches":
        return cls(*map(np.concatenate, zip(*parts, strict=True))).sorted()


@record
class Within(NamedTuple):
    """The rows within each query's radius. Once it is full, it only counts the distinct ones."""

    limits: Array
    allowed: Array
    found: Array  # one number
    queries: Array
    distances: Array
    ids: Array

    @classmethod
    def empty(cls, radii: Array, room: int, allowed: Array = EVERY_ROW) -> Self:
        lists = np.empty(room, np.int64), np.empty(room), np.empty(room, np.int64)
        return cls(_padded(radii, len(radii)), allowed, np.zeros(1, np.int64), *lists)

    def branch(self) -> Self:
        return self.empty(self.limits, len(self.ids), self.allowed)

    def offer(self, query: int, distance: float, row: int) -> bool:
        if distance != distance:
            return False
        if len(self.allowed) and not self.allowed[row]:
            return True
        place = self.found[0]
        if place < len(self.ids):
            self.queries[place], self.distances[place], self.ids[place] = query, distance, row
        self.found[0] += 1
        return bool(place < len(self.ids))

    def wants(self, query: int, distance: float, row: int) -> bool:
        return bool(distance <= self.limits[query])

    def appetite(self) -> int:
        return 0

    def tighten(self, query: int) -> None:
        pass

    def forget(self, query: int) -> None:
        pass

    @classmethod
    def merge(cls, branches: list[Self]) -> Matches:
        return Matches.joined(
            [
                Matches(*(getattr(each, name)[: each.found[0]] for name in Matches._fields))
                for each in branches
            ]
        )
