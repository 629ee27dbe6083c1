"""Blocks of queries taken round the shards, each block with the best that it has found so far.

What a block has found lets each later shard skip more. So a block visits the shards one after another, unless
there are too few blocks to keep the threads busy: the shards are then dealt into lanes, whose results merge.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol, Self

import dask.array
import numpy as np
from dask.delayed import Delayed
from dask.task_spec import TaskRef

from nearkin.compiled.tiles import Array
from nearkin.distributed.cluster import Capacity, Graph, capacity, current_client, task
from nearkin.distributed.fitting import Survey
from nearkin.distributed.gathering import concatenated
from nearkin.distributed.parts import counting_from, load
from nearkin.measures.inputs import reading
from nearkin.tables import as_matrix, as_table

# The rest is for builds, queries and results. A worker starts to spill at 60%.
_SHARE_OF_MEMORY_TO_KEEP = 0.4
_BYTES_PER_VALUE = 20  # the rows, and a tree or a screen of them

_SHARE_OF_MEMORY_TO_BUILD = 0.2  # of a thread's, for one shard
_LARGEST_SHARD = 2**31  # bytes. Losing a worker should not lose much work.

_LEAST_BLOCK, _BLOCKS_PER_THREAD = 256, 2
_MOST_QUERY_VALUES, _MOST_RESULTS = 2**23, 2**22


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
    width: int

    @classmethod
    def of(cls, survey: Survey, builder: Delayed, width: int, persist: bool | None) -> Self:
        room, (parts, starts) = capacity(current_client()), zip(*survey.filled, strict=True)
        size = _BYTES_PER_VALUE * width * survey.starts[-1]
        if not (size <= _SHARE_OF_MEMORY_TO_KEEP * room.memory if persist is None else persist):
            return cls(parts, starts, builder, False, room, width)
        bounds = np.array([*starts, survey.starts[-1]])
        firsts = _first_parts(bounds, _count_shards(size, room))
        runs, kept = list(pairwise([*firsts, len(parts)])), dict[int, Delayed]()
        for worker, own in _deal(
            [bounds[stop] - bounds[first] for first, stop in runs], room.workers
        ).items():
            graph = Graph()
            shards = [graph.add(_build, builder, starts[firsts[at]], *parts[slice(*runs[at])]) for at in own]
            kept |= zip(own, graph.persist(shards, preferred=worker), strict=True)
        graph = Graph()
        graph.compute([graph.add(_is_built, each) for each in kept.values()])  # Bad input fails here.
        return cls([kept[at] for at in sorted(kept)], bounds[firsts].tolist(), builder, True, room, width)

    def block_size(self, n_queries: int, results_each: int) -> int:
        """A large block keeps a shard in the cache, or repays building it. But every thread needs some."""
        even = -(-n_queries // (_BLOCKS_PER_THREAD * self.capacity.threads))
        size = max(even, _LEAST_BLOCK) if self.are_kept else n_queries
        return max(1, min(size, _MOST_QUERY_VALUES // self.width, _MOST_RESULTS // results_each))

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


def _count_shards(size: int, room: Capacity) -> int:
    """As few as memory allows, since a search skips more of a larger one, but alike for every thread."""
    largest = min(_LARGEST_SHARD, _SHARE_OF_MEMORY_TO_BUILD * room.memory / room.threads)
    return room.threads * math.ceil(size / (largest * room.threads))


def _first_parts(bounds: Array, n_shards: int) -> list[int]:
    """Of each run of parts that makes a shard. A part goes to the even share in which its middle lies."""
    shares = np.floor((bounds[:-1] + bounds[1:]) / (2 * bounds[-1]) * n_shards)
    firsts: list[int] = np.unique(shares, return_index=True)[1].tolist()
    return firsts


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
def _build(builder: Builder, start: int, *parts: Any) -> Any:
    with counting_from(start):
        return builder.build(_joined([*map(load, parts)]), start)


def _joined(blocks: list[Any]) -> Any:
    if len(blocks) == 1:
        return blocks[0]
    if all(type(block) is np.ndarray for block in blocks):
        return np.concatenate(blocks)
    return concatenated(*map(as_table, blocks))


def _is_built(shard: Any) -> None:
    pass


@task
def _visit(
    search: Search, queries: Any, so_far: Any, shard: Any, start: int = 0, builder: Builder | None = None
) -> Any:
    return search.visit(_build(builder, start, shard) if builder else shard, queries, so_far)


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
