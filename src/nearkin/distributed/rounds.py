"""Blocks of queries taken round the shards, each block with the best that it has found so far.

What a block has found lets each later shard skip more. So a block visits the shards one after another, unless
there are too few blocks to keep the threads busy: the shards are then dealt into lanes, whose results merge.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import dask.array
import numpy as np
from dask.delayed import Delayed
from dask.task_spec import TaskRef

from nearkin.distributed.cluster import Capacity, Graph, capacity, current_client, task
from nearkin.distributed.fitting import Survey
from nearkin.distributed.parts import counting_from, load
from nearkin.measures.inputs import reading
from nearkin.tables import as_matrix, as_table

# The rest is for builds, queries and results. A worker starts to spill at 60%.
_SHARE_OF_MEMORY_TO_KEEP = 0.4
_BYTES_PER_VALUE = 20  # the rows, and a tree or a screen of them

# A kept shard is searched for a block at a time. Any other is built anew for each, so blocks are large.
_LEAST_BLOCK, _USUAL_BLOCK, _LARGEST_BLOCK = 256, 2**15, 2**20
_BLOCKS_PER_THREAD = 4
_MOST_RESULTS = 2**22


class Builder(Protocol):
    def build(self, rows: Any, start: int) -> Any:
        """A shard of these rows, which knows its size in bytes."""


class Search(Protocol):
    """One kind of question, for a block of queries."""

    def visit(self, shard: Any, queries: Any, so_far: Any) -> Any:
        """What is found in the shard and `so_far`, which is None at first."""

    def merge(self, found: Sequence[Any]) -> Any:
        """What was found in different shards, together."""


@dataclass(frozen=True)
class Rounds:
    """Shards that are kept in the workers' memory, or else parts from which each visit builds one."""

    shards: Sequence[Any]
    starts: Sequence[int]
    builder: Delayed
    are_kept: bool
    capacity: Capacity

    @classmethod
    def of(cls, survey: Survey, builder: Delayed, width: int, persist: bool | None) -> Self:
        room, (parts, starts) = capacity(current_client()), zip(*survey.filled, strict=True)
        if persist is None:
            persist = _BYTES_PER_VALUE * width * survey.starts[-1] <= _SHARE_OF_MEMORY_TO_KEEP * room.memory
        if not persist:
            return cls(parts, starts, builder, False, room)
        kept: dict[int, Delayed] = {}
        for worker, own in _deal(np.diff([*starts, survey.starts[-1]]).tolist(), room.workers).items():
            graph = Graph()
            shards = [graph.add(_build, builder, parts[at], starts[at]) for at in own]
            kept |= zip(own, graph.persist(shards, preferred=worker), strict=True)
        graph = Graph()
        graph.compute(
            [graph.add(_is_built, shard) for shard in kept.values()]
        )  # so that bad input fails here
        return cls([kept[at] for at in range(len(parts))], starts, builder, True, room)

    def block_size(self, n_queries: int, results_each: int) -> int:
        even = -(-n_queries // (_BLOCKS_PER_THREAD * self.capacity.threads))
        size = min(max(even, _LEAST_BLOCK), _USUAL_BLOCK) if self.are_kept else _LARGEST_BLOCK
        return max(1, min(size, _MOST_RESULTS // results_each))

    def search(self, graph: Graph, search: Delayed, blocks: Sequence[TaskRef]) -> list[TaskRef]:
        """Add the tasks that give what a `Search` finds for each block of queries."""
        n_shards, threads = len(self.shards), self.capacity.threads
        n_lanes = min(n_shards, -(-threads // len(blocks)))
        results = []
        for number, queries in enumerate(blocks):
            # Blocks start at different shards, and so at different workers.
            order = np.roll(np.arange(n_shards), -number).tolist()
            lanes = []
            for lane in range(n_lanes):
                so_far = None
                for at in order[lane::n_lanes]:
                    shard = (
                        (self.shards[at],)
                        if self.are_kept
                        else (self.shards[at], self.starts[at], self.builder)
                    )
                    so_far = graph.add(_visit, search, queries, so_far, *shard)
                lanes.append(so_far)
            results.append(graph.reduce(_merge, lanes, search))
        return results


def _deal(lengths: list[int], workers: dict[str, int]) -> dict[str, list[int]]:
    """Each shard to the worker with the fewest rows for each thread, since a search waits for the last."""
    loads = [(0.0, worker) for worker in sorted(workers)]
    dealt = defaultdict(list)
    for at, length in enumerate(lengths):
        rows, worker = loads[0]
        heapq.heapreplace(loads, (rows + length / workers[worker], worker))
        dealt[worker].append(at)
    return dealt


@task
def _build(builder: Builder, part: Any, start: int) -> Any:
    with counting_from(start):
        return builder.build(load(part), start)


def _is_built(shard: Any) -> None:
    pass


@task
def _visit(
    search: Search, queries: Any, so_far: Any, shard: Any, start: int = 0, builder: Builder | None = None
) -> Any:
    return search.visit(_build(builder, shard, start) if builder else shard, queries, so_far)


@task
def _merge(search: Search, *found: Any) -> Any:
    return search.merge(found)


def as_rows(data: Any) -> Any:
    """Queries in a form that can be sliced, and that each shard reads quickly."""
    matrix = as_matrix(data)
    return as_table(data) if matrix is None else matrix


@task
def load_queries(part: Any, number: int, check: Callable[[Any], object]) -> Any:
    """One part of a lazy table, which `check` refuses if it is bad."""
    with reading(f"part {number} of the queries"):
        check(queries := as_rows(load(part)))
    return queries


def as_dask_array(graph: Graph, blocks: Sequence[TaskRef], lengths: Sequence[float] | None, like: Any) -> Any:
    """Of some results that are shaped like `like`, but for their lengths, which may be unknown."""
    delayed, sizes = graph.delayed(blocks), lengths or [np.nan] * len(blocks)
    name = f"{delayed[0].key[0]}-{delayed[0].key[1]}"
    layer = {(name, at, *[0] * (like.ndim - 1)): each.key for at, each in enumerate(delayed)}
    whole = type(delayed[0].dask).from_collections(name, layer, dependencies=delayed[:1])
    return dask.array.Array(whole, name, (tuple(sizes), *((size,) for size in like.shape[1:])), meta=like[:0])


def lengths_of(data: Any) -> Sequence[float] | None:
    """Of a lazy table's parts, where they are known without computing it."""
    return data.chunks[0] if isinstance(data, dask.array.Array) else None
