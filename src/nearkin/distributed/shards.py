"""What runs on a worker for an index: a shard, and the searches that visit it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.measures import FittedMeasure
from nearkin.search import FixedIndex
from nearkin.search.collectors import EMPTY_KEY, Matches
from nearkin.search.sorting import merge_lists


@dataclass(frozen=True)
class Shard:
    index: FixedIndex
    start: int

    def __sizeof__(self) -> int:
        """By which a worker knows when to spill, and the scheduler that queries should come to the shard."""
        return 2 * self.index.nbytes

    def own(self, ids: Array | None) -> Array | None:
        """The positions here of those among some rising ids that it has."""
        if ids is None:
            return None
        low, high = ids.searchsorted([self.start, self.start + len(self.index)])
        return np.asarray(ids[low:high] - self.start)


@dataclass(frozen=True)
class IndexBuilder:
    measure: FittedMeasure
    algorithm: str

    def build(self, rows: Any, start: int) -> Shard:
        return Shard(FixedIndex(rows, self.measure, self.algorithm), start)


class Best(NamedTuple):
    """Each query's nearest rows so far. A place that no row has filled ranks last."""

    distances: Array
    ids: Array

    def keep_better(self, distances: Array, ids: Array) -> None:
        merge_lists(self.distances.view(np.int64), self.ids, distances.view(np.int64), ids)


@dataclass(frozen=True)
class NearestSearch:
    k: int
    among: Array | None

    def visit(self, shard: Shard, queries: Any, so_far: Best | None) -> Best:
        shape = len(queries), self.k
        best = self.merge([so_far or Best(np.full(shape, EMPTY_KEY).view(float), np.zeros(shape, np.int64))])
        allowed = shard.own(self.among)
        if k := min(self.k, len(shard.index if allowed is None else allowed)):
            limits = np.fmin(best.distances[:, -1], np.inf) if so_far else None
            distances, ids = shard.index.nearest_within(queries, k, limits, allowed)
            best.keep_better(distances, ids + shard.start)
        return best

    def merge(self, found: Sequence[Best]) -> Best:
        # Dask may hand a result out again, so none is written to. It may also come as a read-only buffer.
        best, *others = (Best(*map(np.array, each)) for each in found)
        for other in others:
            best.keep_better(*other)
        return best


@dataclass(frozen=True)
class RadiusSearch:
    """Its queries are pairs of rows and radii."""

    among: Array | None

    def visit(self, shard: Shard, queries: tuple[Any, Array], so_far: list[Matches] | None) -> list[Matches]:
        found = shard.index.matches_within(*queries, shard.own(self.among))
        return (so_far or []) + [each._replace(ids=each.ids + shard.start) for each in found]

    def merge(self, found: Sequence[list[Matches]]) -> list[Matches]:
        return [matches for each in found for matches in each]
