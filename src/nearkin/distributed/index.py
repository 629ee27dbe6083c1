"""An index whose rows are spread over a Dask cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import getitem
from typing import Any, Self

import numpy as np
from dask.task_spec import TaskRef

from nearkin.compiled.tiles import Array
from nearkin.distributed.cluster import Graph, shared, task
from nearkin.distributed.fitting import Survey, divided
from nearkin.distributed.queries import Check, query_blocks
from nearkin.distributed.rounds import Rounds, as_dask_array, load_queries
from nearkin.distributed.shards import Best, IndexBuilder, NearestSearch, RadiusSearch
from nearkin.measures import FittedMeasure, Metric
from nearkin.search.arguments import checked_count, checked_ids, checked_radii
from nearkin.search.collectors import Matches
from nearkin.search.opening import check_algorithm, refuse_unsound
from nearkin.search.results import by_query, without_own_rows
from nearkin.tables import Kinds


@dataclass(frozen=True)
class SearchPlan:
    """A divided table, fitted and indexed, to which `ShardedIndex` and the command line put their tasks."""

    survey: Survey
    measure: FittedMeasure
    rounds: Rounds

    @classmethod
    def of(
        cls,
        data: Any,
        metric: Metric,
        algorithm: str = "auto",
        kinds: Kinds | None = None,
        persist: bool | None = None,
    ) -> Self:
        check_algorithm(algorithm)
        if algorithm in ("r_tree", "kdb_tree"):
            raise ValueError(f'A shard never changes, so it has no use for {algorithm!r}. Use "auto".')
        survey = Survey.of(divided(data), kinds or getattr(metric, "kinds", None))
        measure = survey.fit(metric, survey.witness(kinds))
        refuse_unsound(measure, algorithm)
        builder = shared(IndexBuilder(measure, algorithm))
        return cls(survey, measure, Rounds.of(survey, builder, measure.width, persist))

    def nearest(
        self, graph: Graph, blocks: Sequence[TaskRef], k: int, among: Array | None = None
    ) -> list[TaskRef]:
        """Add the tasks that give the `Best` rows for each block of queries."""
        return self.rounds.search(graph, shared(NearestSearch(k, among)), blocks)


class ShardedIndex:
    """Exact nearest-row search on the current Dask client. A row's id is its position in the whole table.

    It answers as an `Index` of the whole table would, however the rows are divided. Queries in memory get
    arrays. Lazy queries, in any form that `data` takes, get Dask arrays, and nothing runs until those do.

    Parameters
    ----------
    data
        A Dask array, a Dask data frame, or the path of a Parquet file or folder that every worker can read.
    metric
        As for `Index`. Kinds, levels and statistics are fitted over all the shards.
    algorithm
        "auto", "scan" or "kd_tree", for each shard.
    kinds
        Kinds that override the inferred ones, by column.
    persist
        Whether the shards stay in the workers' memory. Otherwise each search reads the table again, a shard
        at a time. By default they stay if they take up to 40% of the workers' memory limits.
    """

    def __init__(
        self,
        data: Any,
        metric: Metric = "auto",
        algorithm: str = "auto",
        *,
        kinds: Kinds | None = None,
        persist: bool | None = None,
    ) -> None:
        self._plan = SearchPlan.of(data, metric, algorithm, kinds, persist)
        self.measure: FittedMeasure = self._plan.measure

    @property
    def persisted(self) -> bool:
        """Whether the shards stay in the workers' memory."""
        return self._plan.rounds.are_kept

    def __len__(self) -> int:
        return self._plan.survey.starts[-1]

    def __repr__(self) -> str:
        shards = len(self._plan.rounds.shards)
        return f"<ShardedIndex of {len(self):,} rows in {shards:,} shards, {self.measure.name} distance>"

    def query(self, Q: Any = None, k: int = 10, *, among: Any = None) -> tuple[Any, Any]:
        """The distances and ids of each query's `k` nearest rows, both shaped `(len(Q), k)`.

        With no `Q`, each row's nearest *other* rows, lazily. `among` limits the search to some ids.
        """
        allowed = self._checked_among(among)
        kind = "other " * (Q is None) + "allowed " * (allowed is not None)
        k = checked_count(k, max(0, len(self if allowed is None else allowed) - (Q is None)), kind)
        graph = Graph()
        blocks, lengths, is_lazy = self._blocks(graph, Q, k)
        found = self._plan.nearest(graph, blocks, k + (Q is None), allowed)
        if Q is None:
            pairs = zip(found, self._own_starts, strict=True)
            found = [graph.add(_without_own_rows, best, start) for best, start in pairs]
        if is_lazy:
            return _lazily(graph, found, lengths, np.empty((0, k)), np.empty((0, k), np.int64))
        distances, ids = map(np.concatenate, zip(*graph.compute(found), strict=True))
        return distances, ids

    def query_radius(self, Q: Any, r: Any, *, among: Any = None) -> tuple[Any, Any]:
        """The distances and ids of the rows within `r` of each query, nearest first, one array a query.

        `r` is one radius or, for queries in memory, one for each. With `Q=None`, each row's other rows.
        Lazy results are Dask arrays whose cells are those arrays.
        """
        graph = Graph()
        blocks, lengths, is_lazy = self._blocks(graph, Q, 1)
        if is_lazy and np.ndim(r):
            raise ValueError("Lazy queries share one radius. Give r as a single number.")
        radii: Sequence[Any] = [checked_radii(r, 1)[0]] * len(blocks) if is_lazy else []
        if not is_lazy and lengths:
            radii = np.split(checked_radii(r, int(sum(lengths))), np.cumsum(lengths[:-1], dtype=int))
        asked = [graph.add(_with_radii, *each) for each in zip(blocks, radii, strict=True)]
        found = self._plan.rounds.search(graph, shared(RadiusSearch(self._checked_among(among))), asked)
        starts = self._own_starts if Q is None else [None] * len(blocks)
        found = [graph.add(_by_query, *each) for each in zip(found, blocks, starts, strict=True)]
        if is_lazy:
            return _lazily(graph, found, lengths, np.empty(0, object), np.empty(0, object))
        distances, ids = (list(np.concatenate(each)) for each in zip(*graph.compute(found), strict=True))
        return distances, ids

    def _blocks(self, graph: Graph, Q: Any, k: int) -> tuple[list[TaskRef], Sequence[float] | None, bool]:
        if Q is not None:
            return query_blocks(
                graph, Q, Check(self.measure), partial(self._plan.rounds.block_size, results_each=k)
            )
        check, parts = shared(Check(self.measure)), [part for part, _ in self._plan.survey.filled]
        blocks = [graph.add(load_queries, part, number, check) for number, part in enumerate(parts)]
        return blocks, [length for length in self._plan.survey.census.lengths if length], True

    @property
    def _own_starts(self) -> list[int]:
        return [start for _, start in self._plan.survey.filled]

    def _checked_among(self, among: Any) -> Array | None:
        if among is None:
            return None
        return np.unique(checked_ids(among, len(self), "For a mask, pass numpy.flatnonzero(mask)."))


def _lazily(
    graph: Graph, pairs: list[TaskRef], lengths: Sequence[float] | None, *likes: Array
) -> tuple[Any, Any]:
    distances, ids = (
        as_dask_array(graph, [graph.add(getitem, pair, at) for pair in pairs], lengths, like)
        for at, like in enumerate(likes)
    )
    return distances, ids


@task
def _without_own_rows(best: Best, start: int) -> tuple[Array, Array]:
    return without_own_rows(start + np.arange(len(best.ids)), best.distances.copy(), best.ids.copy())


def _with_radii(queries: Any, radii: Array) -> tuple[Any, Array]:
    return queries, np.broadcast_to(radii, len(queries)).astype(np.float64)


@task
def _by_query(found: list[Matches], queries: Any, start: int | None) -> tuple[Array, ...]:
    own = None if start is None else start + np.arange(len(queries))
    lists = by_query([Matches.joined(found)] if found else [], len(queries), own)
    return tuple(np.fromiter(each, object, len(queries)) for each in lists)
