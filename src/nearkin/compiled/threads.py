"""Blocks of work shared between the calling thread and a pool of helpers."""

import contextlib
import functools
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextvars import ContextVar
from numbers import Integral
from typing import Any, TypeVar

Task = TypeVar("Task")
Value = TypeVar("Value")

_MOST_HELPERS = 1024  # threads start only when they are needed
_LEAST_VALUES_TO_SHARE = 2**17  # work on fewer is over before a second thread would have begun


def _start_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(_MOST_HELPERS, thread_name_prefix="nearkin")


_pool: ThreadPoolExecutor
_start_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_pool)  # a child has none of its parent's threads


_share: ContextVar[int | None] = ContextVar("share", default=None)


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Let nothing that this thread calls use another, whatever its `n_jobs`: for a cluster's tasks."""
    token = _share.set(1)
    try:
        yield
    finally:
        _share.reset(token)


def count_threads(n_jobs: int | None) -> int:
    """The threads that ``n_jobs`` asks for: -1 is all cores, -2 all but one, None the process's share."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of threads, or None or -1 for all cores, not {n_jobs!r}.")
    if share := _share.get():
        return share
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if n_jobs is not None:
        return max(1, cores + 1 + int(n_jobs))
    # joblib and cluster schedulers give each worker process its share of the cores in this variable.
    given = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(given))) if given.isdecimal() else cores


class cached_property(functools.cached_property[Value]):  # noqa: TID251
    """Without Python 3.11's lock, which all instances share and a forked child can inherit for good."""

    def __init__(self, function: Callable[[Any], Value]) -> None:
        super().__init__(function)
        self.lock = contextlib.nullcontext()


class ProcessLocks(dict[int, "threading.RLock"]):
    """A lock for each process, since a forked child may inherit one whose holder it lacks."""

    def own(self) -> "threading.RLock":
        return self.get(os.getpid()) or self.setdefault(os.getpid(), threading.RLock())


_current_job: ContextVar["Job | None"] = ContextVar("job", default=None)


def checkpoint() -> None:
    """Leave the task that this thread is doing, if its job has stopped."""
    if job := _current_job.get():
        job.checkpoint()


def current_job() -> "Job":
    """The job whose threads this one may use, for work that is too deep to be handed one."""
    return _current_job.get() or Job(1)


class Job:
    """One call's threads and device. When one fails, or Ctrl-C reaches the caller, the others stop too."""

    def __init__(self, threads: int, device: str = "cpu") -> None:
        self.threads, self.device = threads, device
        self._failures: list[BaseException] = []  # the first is the cause of the rest

    def lend(self, work: Callable[..., Value], *given: Any) -> Value:
        """Call something with this as its `current_job`."""
        token = _current_job.set(self)
        try:
            return work(*given)
        finally:
            _current_job.reset(token)

    def checkpoint(self) -> None:
        """Long tasks call this between kernels, to leave early once the job has stopped."""
        if self._failures:
            raise CancelledError

    def run(self, work: Callable[[Task], object], tasks: Sequence[Task]) -> None:
        """Do every task. The caller works too, so a busy pool or a nested call never blocks it."""
        if self.threads == 1 or len(tasks) == 1:
            for task in tasks:
                self.checkpoint()
                work(task)
            return
        waiting = deque(tasks)
        helpers = []
        try:
            with contextlib.suppress(RuntimeError):  # no new threads at interpreter exit: work alone
                for _ in range(min(self.threads, len(tasks)) - 1):
                    helpers.append(_pool.submit(self._drain, work, waiting))
            self._drain(work, waiting)
            started = [helper for helper in helpers if not helper.cancel()]
            if started and not self._failures:
                wait(started)
        except BaseException as failure:
            self._failures.append(failure)
        if self._failures:
            raise self._failures[0]

    def _drain(self, work: Callable[[Task], object], waiting: deque[Task]) -> None:
        try:
            while not self._failures:
                try:
                    task = waiting.popleft()
                except IndexError:
                    break
                self.lend(work, task)
        except BaseException as failure:
            self._failures.append(failure)

    def run_slices(self, work: Callable[[slice], object], length: int, step: int) -> None:
        """Do the work for each slice of ``step`` items."""
        self.run(lambda start: work(slice(start, start + step)), range(0, length, step))


def with_threads(n_jobs: int | None, work: Callable[..., Value], *given: Any) -> Value:
    """Call something with a job of its own, which has the threads that `n_jobs` allows."""
    return Job(count_threads(n_jobs)).lend(work, *given)


def each_in_threads(
    work: Callable[[Task], Value], items: Iterable[Task], values: float = math.inf
) -> list[Value]:
    """The result for each item, from the threads of the current job if NumPy has enough `values` to work on.

    >>> Job(2).lend(each_in_threads, abs, [-1, 2, -3])
    [1, 2, 3]
    """
    if values < _LEAST_VALUES_TO_SHARE:
        return list(map(work, items))
    listed = list(items)
    results: dict[int, Value] = {}
    faults: dict[int, Exception] = {}

    def do(at: int) -> None:
        try:
            if at < min(faults.copy(), default=math.inf):
                results[at] = work(listed[at])
        except (ValueError, TypeError) as fault:
            faults[at] = fault

    current_job().run(do, range(len(listed)))
    if faults:  # Bad input is reported as one thread would report it.
        raise faults[min(faults)]
    return [results[at] for at in range(len(listed))]
