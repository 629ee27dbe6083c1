"""Queries, lazy or in memory, as blocks that have been checked."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from dask.task_spec import TaskRef

from nearkin.distributed.cluster import Graph, shared
from nearkin.distributed.parts import in_blocks, parts_of
from nearkin.distributed.rounds import as_rows, lengths_of, load_queries
from nearkin.measures import FittedMeasure
from nearkin.measures.base import TooNarrowError
from nearkin.measures.inputs import refuse_infinity
from nearkin.tables import Schema


def query_blocks(
    graph: Graph, Q: Any, check: Callable[[Any], object], block_size: Callable[[int], int]
) -> tuple[list[TaskRef], Sequence[float] | None, bool]:
    """A task for each block of the queries, their lengths if those are known, and whether `Q` is lazy."""
    if (parts := parts_of(Q)) is not None:
        remote = shared(check)
        blocks = [graph.add(load_queries, part, number, remote) for number, part in enumerate(parts)]
        return blocks, lengths_of(Q), True
    check(queries := as_rows(Q))
    pieces = in_blocks(queries, block_size(len(queries)))
    return [graph.add(as_rows, piece) for piece in pieces], list(map(len, pieces)), False


@dataclass(frozen=True)
class Check:
    """Refuses queries that a measure, or a learned distance's schema, cannot read."""

    reader: FittedMeasure | Schema

    def __call__(self, queries: Any) -> None:
        if isinstance(self.reader, Schema):
            refuse_infinity(self.reader.encode(queries), self.reader)
            return
        with suppress(TooNarrowError):  # Each shard widens its own rows.
            self.reader.encode(queries)
