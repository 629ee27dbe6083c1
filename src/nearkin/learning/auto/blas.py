"""Keeping BLAS on the thread that calls it, for the length of a fit.

A fit's matrices are too small to gain from BLAS's threads, which then spin for a while on the cores that
the fit's own threads need. Nor do they heed `n_jobs`.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> Any:
    """Finding them takes longer than a small fit's algebra."""
    return ThreadpoolController().select(user_api="blas")


class _Limit:
    """The setting is process-wide. Of fits that overlap, the first changes it and the last restores it."""

    def __init__(self) -> None:
        self._lock, self._holders, self._undo = Lock(), 0, ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._undo.enter_context(_libraries().limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._undo.close()


_limit = _Limit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_limit.__init__)  # type: ignore[misc]

one_blas_thread = _limit.held
