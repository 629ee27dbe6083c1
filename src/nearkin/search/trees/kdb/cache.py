"""The bounded cache of a tree's pages, which kernels read in place."""

from typing import NamedTuple

import numpy as np

from nearkin.compiled.threads import ProcessLocks
from nearkin.compiled.tiles import Array
from nearkin.search.trees.kdb.transactions import Snapshot

_PAGES_PER_READ = 64  # their passing copies then reuse warm memory


class _Shelf(NamedTuple):
    pages: Array
    slots: dict[int, int]  # by page number


class PageCache:
    """Pages are added to one array until it is full, and then to a new one.

    So no page is overwritten under a thread that is reading it, and the system can grant the memory in huge
    pages. The few pages near the root soon come back.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.reads = 0  # the pages that it has had to read
        self._reserving = ProcessLocks()
        self.clear()

    def __len__(self) -> int:
        return len(self._shelf.slots)

    def clear(self) -> None:
        with self._reserving.own():
            self._shelf, self._used = _Shelf(np.empty(0), {}), 0

    def fetch(self, numbers: list[int], snapshot: Snapshot) -> tuple[Array, Array]:
        """An array of pages, and where these ones are in it. The numbers are in rising order."""
        with self._reserving.own():
            shelf, start = self._shelf, self._used
            missing = [number for number in numbers if number not in shelf.slots]
            if start + len(missing) > len(shelf.pages):
                room = max(len(numbers), min(self.capacity, 2 * snapshot.head.serial))
                shelf = _Shelf(np.empty((room, snapshot.shape.page_bytes // 8), "<f8"), {})
                start, missing = 0, numbers
            if len(shelf.pages) <= self.capacity:
                self._shelf, self._used = shelf, start + len(missing)
            self.reads += len(missing)
        for first in range(0, len(missing), _PAGES_PER_READ):
            some, slot = missing[first : first + _PAGES_PER_READ], start + first
            shelf.pages[slot : slot + len(some)].ravel()[:] = np.frombuffer(
                snapshot.read("tree", some), "<f8"
            )
            shelf.slots.update(zip(some, range(slot, slot + len(some)), strict=True))
        return shelf.pages, np.fromiter(map(shelf.slots.get, numbers), np.int64, len(numbers))
