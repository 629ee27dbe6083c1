"""Each query's voters, gathered from the shards. They are then counted by the code that any model uses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, vstack

from nearkin.compiled.tiles import Array
from nearkin.learning.ballots import Ballots, cast_ballots
from nearkin.search import TIE_TOLERANCE, FixedIndex, Neighborhoods


@dataclass(frozen=True)
class VotingShard:
    index: FixedIndex
    tallies: Any
    """A sparse matrix. A row's line holds what it and its later copies add to a vote."""

    def __sizeof__(self) -> int:
        return int(2 * self.index.nbytes + 16 * self.tallies.nnz)


class Voters(NamedTuple):
    """In order of query and distance. All the rows at one distance from a query share an entry."""

    n_queries: int
    queries: Array
    distances: Array
    counts: Array
    tallies: Any

    @classmethod
    def joined(cls, parts: Sequence[Self], k: int) -> Self:
        """Those that hold a query's k seats, or tie with one that does."""
        queries, distances, counts = (np.concatenate(field) for field in [*zip(*parts, strict=True)][1:4])
        order = np.lexsort((distances, queries))
        queries, distances = queries[order], distances[order]
        is_new = np.ones(len(order), bool)
        is_new[1:] = (queries[1:] != queries[:-1]) | (distances[1:] != distances[:-1])
        bounds = np.append(np.flatnonzero(is_new), len(order))
        sums = csr_array((np.ones(len(order), np.int64), order, bounds), (len(bounds) - 1, len(order)))
        tallies = sums @ vstack([part.tallies for part in parts], format="csr")
        every = cls(parts[0].n_queries, queries[is_new], distances[is_new], sums @ counts, tallies)
        kept = np.flatnonzero(every.distances <= every.cutoffs(k)[every.queries])
        return cls(every.n_queries, *(field[kept] for field in every[1:]))

    @property
    def starts(self) -> Array:
        return self.queries.searchsorted(np.arange(self.n_queries + 1))

    def cutoffs(self, k: int) -> Array:
        """The furthest that a row can be and still vote: infinite while a query has a seat to spare."""
        starts, before = self.starts, np.append(0, self.counts.cumsum())
        kth = before.searchsorted(before[starts[:-1]] + k) - 1
        with np.errstate(over="ignore"):
            reach = np.append(self.distances, np.inf)[np.where(kth < starts[1:], kth, -1)]
            return np.asarray(reach * (1 + TIE_TOLERANCE))

    def of_queries(self, chosen: Array) -> Self:
        """For some of the queries, by rising number."""
        kept = np.flatnonzero(np.isin(self.queries, chosen))
        return type(self)(
            len(chosen), chosen.searchsorted(self.queries[kept]), *(each[kept] for each in self[2:])
        )

    def ballots(self, k: int, breadth: int = 1) -> Iterator[Ballots]:
        """In which a voter's id is its entry's position."""
        numbers, ids = np.arange(self.n_queries), np.arange(len(self.queries))
        return cast_ballots(Neighborhoods(numbers, self.starts, self.distances, ids, self.counts), k, breadth)


@dataclass(frozen=True)
class VoterSearch:
    k: int

    def visit(self, shard: VotingShard | None, queries: Any, so_far: Voters | None) -> Voters | None:
        if shard is None:  # none of its rows has a target
            return so_far
        limits = so_far.cutoffs(self.k) if so_far else None
        n_queries, batches = shard.index.neighborhoods(queries, min(self.k, len(shard.index)), limits=limits)
        nothing = np.empty(0, np.int64)
        found = so_far or Voters(n_queries, nothing, np.empty(0), nothing, shard.tallies[nothing])
        for numbers, starts, distances, ids, counts in batches:  # one at a time, so that ties never pile up
            batch = Voters(n_queries, numbers.repeat(np.diff(starts)), distances, counts, shard.tallies[ids])
            found = Voters.joined([found, batch], self.k)
        return found

    def merge(self, found: Sequence[Voters | None]) -> Voters | None:
        parts = [each for each in found if each]
        return Voters.joined(parts, self.k) if parts else None
