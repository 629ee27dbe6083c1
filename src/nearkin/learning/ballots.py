"""Who votes for each query, and with what weight.

A query has k seats, filled by its nearest rows and weighted by their distances. Rows that are equally
far away pool the weight of the seats that they hold and share it equally. This one rule covers
duplicates and ties at the k-th place, and it leaves nothing to the order of rows or columns.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise, starmap
from typing import Any, NamedTuple, Protocol, Self, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from nearkin.learning.positions import Integers as Integers
from nearkin.learning.positions import spread_runs
from nearkin.learning.weightings import Floats, Weighting
from nearkin.search import TIE_TOLERANCE, Neighborhoods

Flags: TypeAlias = NDArray[np.bool_]

# Votes are counted this many at a time, which keeps the temporary arrays in the processor's cache.
BLOCK_SIZE = 1 << 15
_ROLL_SIZE = 1 << 12


@overload
def clearly_less(small: float, large: float) -> bool: ...
@overload
def clearly_less(small: Floats, large: Floats) -> Flags: ...
def clearly_less(small: Any, large: Any) -> Any:
    """Whether one non-negative number is below another by more than rounding explains."""
    return small < large / (1 + TIE_TOLERANCE)


class Voters(Protocol):
    """The voters of a block of queries. Each is a distinct row, and stands for all its copies.

    Attributes
    ----------
    numbers : which queries the block holds.
    answered : whether each query has any voter.
    queries, ids, distances, counts : each voter's query, first copy, distance and number of copies.
    held_out : for leave-one-out, the training row that each query is. `counts` already leaves it out.
    """

    numbers: Integers
    answered: Flags
    queries: Integers
    ids: Integers
    distances: Floats
    counts: Integers
    held_out: Integers | None

    def weigh(self, weighting: Weighting) -> Floats:
        """Return the weight of one copy of each voter."""


class Ballots(Voters):
    """The voters who hold a block of queries' k seats."""

    def __init__(self, neighborhoods: Neighborhoods, span: slice, k: int, held_out: Integers | None) -> None:
        self.numbers = neighborhoods.queries[span]
        self.held_out = None if held_out is None else held_out[self.numbers]
        starts = neighborhoods.starts[span.start : span.stop + 1]
        distances, ids, counts = (column[starts[0] : starts[-1]] for column in neighborhoods[2:])
        sizes = starts[1:] - starts[:-1]
        self.answered = sizes > 0
        queries = np.arange(len(sizes)).repeat(sizes)

        # Number the neighbouring rows of all queries in one sequence; each entry holds a run of numbers.
        rows_before = np.zeros(len(counts) + 1, dtype=np.int64)
        counts.cumsum(out=rows_before[1:])
        bounds = rows_before[starts - starts[0]]
        first, last = bounds[:-1][self.answered, None], bounds[1:][self.answered, None] - 1
        seats = first + np.arange(k)
        self._filled = seats <= last
        holders = rows_before[1:].searchsorted(np.minimum(seats, last), side="right")
        self.seat_distances = distances[holders]

        # A ring is a run of entries at one distance. Entries beyond the k-th row's start rings of their own.
        votes = ~clearly_less(self.seat_distances[:, -1].repeat(sizes[self.answered]), distances)
        opens_ring = ~votes
        opens_ring[1:] |= clearly_less(distances[:-1], distances[1:])
        opens_ring[holders[:, 0]] = True
        rings = opens_ring.cumsum()
        self._seat_rings = rings[holders].ravel()
        self._rings = rings[votes]

        self.queries = queries[votes]
        self.ids = ids[votes]
        self.distances = distances[votes]
        self.counts = counts[votes]
        self._ring_rows = np.bincount(self._rings, self.counts)[self._rings]

    def weigh(self, weighting: Weighting) -> Floats:
        if not len(self.ids):
            return np.zeros(0)
        seat_weights = weighting(self.seat_distances) * self._filled
        pooled = np.bincount(self._seat_rings, seat_weights.ravel())
        weights: Floats = pooled[self._rings] / self._ring_rows
        return weights


class UntiedBallots(Voters):
    """The voters of a lone query that has no ties to settle: each of its k nearest rows holds one seat."""

    numbers, answered, held_out = np.zeros(1, np.int64), np.ones(1, bool), None

    def __init__(self, distances: Floats, ids: Integers) -> None:
        self.distances, self.ids = distances, ids
        self.queries = np.zeros(len(ids), np.int64)
        self.counts = self.queries + 1

    def weigh(self, weighting: Weighting) -> Floats:
        weights: Floats = weighting(self.distances[np.newaxis])[0]
        return weights


def cast_ballots(
    neighborhoods: Neighborhoods, k: int, breadth: int, held_out: Integers | None = None
) -> Iterator[Ballots]:
    """Yield ballots for consecutive blocks of queries, where a voter splits into up to `breadth` votes."""
    starts = neighborhoods.starts
    n_queries = len(starts) - 1
    cuts = []
    if starts[-1] * breadth + n_queries * k > BLOCK_SIZE:
        work_before = starts[:-1] * breadth + np.arange(n_queries) * k
        cuts = (np.flatnonzero(np.diff(work_before // BLOCK_SIZE)) + 1).tolist()
    for low, high in pairwise([0, *cuts, n_queries]):
        yield Ballots(neighborhoods, slice(low, high), k, held_out)


class CopyLists(NamedTuple):
    """Rows in order of their first copies, and where each first copy's run ends."""

    rows: Integers
    ends: Integers

    @classmethod
    def of(cls, first_copies: Integers) -> Self:
        return cls(first_copies.argsort(kind="stable"), np.bincount(first_copies).cumsum())


class Roll(NamedTuple):
    """Every copy of some queries' voters. The i-th query owns entries ``starts[i]:starts[i + 1]``."""

    numbers: Integers
    starts: Integers
    positions: Integers
    distances: Floats
    votes: Floats

    def each_query(self) -> Iterator[tuple[int, slice]]:
        """Yield each query's number, and its entries."""
        return zip(self.numbers.tolist(), starmap(slice, pairwise(self.starts.tolist())), strict=True)


def call_rolls(blocks: Iterable[Ballots], weighting: Weighting, copies: CopyLists) -> Iterator[Roll]:
    """Yield the voters by name, a few thousand at a time unless one query has more."""
    for ballots in blocks:
        votes = ballots.weigh(weighting)
        voters = np.flatnonzero(votes > 0)
        bounds = ballots.queries[voters].searchsorted(np.arange(len(ballots.numbers) + 1))
        starts = np.append(0, ballots.counts[voters].cumsum())[bounds]
        cuts = (np.flatnonzero(np.diff(starts[:-1] // _ROLL_SIZE)) + 1).tolist()
        for low, high in pairwise([0, *cuts, len(ballots.numbers)]):
            own = voters[bounds[low] : bounds[high]]
            runs, places = spread_runs(copies.ends[ballots.ids[own]], ballots.counts[own])
            entries = copies.rows[places], ballots.distances[own[runs]], votes[own[runs]]
            yield Roll(ballots.numbers[low:high], starts[low : high + 1] - starts[low], *entries)
