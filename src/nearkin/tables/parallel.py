"""Work on each of a table's columns, shared among threads where that pays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from nearkin.compiled.threads import Job, count_threads

Task = TypeVar("Task")
Result = TypeVar("Result")

_CELLS_FOR_THREADS = 50_000
"""With fewer in each task, the threads would mostly wait for the GIL."""


def side_by_side(work: Callable[[Task], Result], tasks: Sequence[Task], cells_each: int) -> list[Result]:
    """Each task's result, in their order."""
    results: dict[int, Result] = {}
    job = Job(count_threads(None) if cells_each >= _CELLS_FOR_THREADS else 1)
    job.run(lambda at: results.setdefault(at, work(tasks[at])), range(len(tasks)))
    return [results[at] for at in range(len(tasks))]
