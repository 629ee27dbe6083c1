"""A session on a cluster, and results that are written as they come."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from dask.task_spec import TaskRef
from distributed import KilledWorker

from nearkin.cli.cluster.files import QueryParts
from nearkin.cli.inputs import Queries
from nearkin.cli.notes import counted, note, progress_bar
from nearkin.distributed.cluster import Graph, capacity, connected, current_client, task
from nearkin.distributed.parts import about_some_row
from nearkin.tables import Table

LOCAL = "local"


@contextmanager
def session(scheduler: str | None) -> Iterator[None]:
    """With no scheduler, the files themselves called for a cluster."""
    gc.set_threshold(700)  # Python's own. This process is not short, and its garbage holds results.
    with connected(None if scheduler in (None, LOCAL) else scheduler) as client:
        threads = counted(capacity(client).threads, "thread")
        note(f"Working on {'a local cluster' if scheduler in (None, LOCAL) else scheduler}, with {threads}.")
        try:
            yield
        except KilledWorker:
            raise ValueError(
                "Workers died again and again on one task, most likely for want of memory. Give each thread "
                "1 GB or more, or use a smaller -k."
            ) from None


def answered(
    queries: QueryParts, ask: Callable[[Graph, list[TaskRef]], Sequence[TaskRef]], whole: bool = False
) -> Iterator[tuple[int, Queries, Any]]:
    """Yield each block's first number, its carried columns or `whole` rows, and what `ask` makes of them.

    One batch is worked on while the one before it is written, so memory does not grow with the queries.
    """
    size, layout = capacity(current_client()).threads, queries.bare()

    def submit(start: int) -> list[Any]:
        graph = Graph()
        blocks = [graph.add(_load, layout, part) for part in queries.parts[start : start + size]]
        answers = ask(graph, [graph.add(_rows, block) for block in blocks]) if blocks else []
        results = [graph.add(_to_write, *pair, whole) for pair in zip(blocks, answers, strict=True)]
        return graph.submit(results) if results else []

    first, coming = 0, submit(0)
    with progress_bar("Searching", len(queries.parts)) as progress:
        for start in range(size, len(queries.parts) + size, size):
            due, coming = coming, submit(start)
            while due:
                with about_some_row():
                    block, answer = due.pop(0).result()
                yield first, block, answer
                first += len(block.table)
                if progress:
                    progress(1)


@task
def _load(layout: QueryParts, part: Any) -> Queries:
    return layout.load(part)


def _rows(queries: Queries) -> Table:
    return queries.rows


def _to_write(queries: Queries, answer: Any, whole: bool) -> tuple[Queries, Any]:
    table = queries.table if whole else queries.table.select(queries.carried)
    return queries._replace(table=table, rows=table), answer
