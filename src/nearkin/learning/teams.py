"""Sharing NumPy's work among threads."""

import math
from collections.abc import Callable, Iterable
from typing import TypeVar

from nearkin.compiled.threads import current_job

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work on fewer values than this is over before a second thread would have begun.
_LEAST_VALUES_TO_SHARE = 2**17


def each_in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], values: float = math.inf
) -> list[Result]:
    """The result for each item, from the threads of the current job if there are enough `values` in all.

    >>> from nearkin.compiled.threads import Job
    >>> Job(2).lend(each_in_threads, abs, [-1, 2, -3])
    [1, 2, 3]
    """
    if values < _LEAST_VALUES_TO_SHARE:
        return list(map(work, items))
    listed = list(items)
    results: dict[int, Result] = {}
    current_job().run(lambda at: results.update({at: work(listed[at])}), range(len(listed)))
    return [results[at] for at in range(len(listed))]
