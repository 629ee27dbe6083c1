"""Keeping BLAS on the thread that calls it, while threads of our own share some work.

Their matrices are too small to gain from BLAS's threads, which then spin for a while on the cores that
ours need. Nor do they heed `n_jobs`.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from nearkin.compiled.threads import ProcessLocks


@cache
def _libraries() -> Any:
    """Finding them means going through every loaded library."""
    return ThreadpoolController().select(user_api="blas")


class _Limit:
    """The setting is process-wide. Of fits that overlap, the first changes it and the last restores it."""

    def __init__(self) -> None:
        self._locks, self._holders, self._undo = ProcessLocks(), 0, ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._locks.own():
            if not self._holders:
                self._undo.enter_context(_libraries().limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._locks.own():
                self._holders -= 1
                if not self._holders:
                    self._undo.close()


one_blas_thread = _Limit().held
