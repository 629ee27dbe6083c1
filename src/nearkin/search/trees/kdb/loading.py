"""Building a tree from more points than fit in memory.

Too many points are dealt among files by the cuts of a sample, and each file is then loaded in the same way.
"""

import contextlib
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.search.trees.kdb import ledger
from nearkin.search.trees.kdb.editing import Editor
from nearkin.search.trees.kdb.medians import Division
from nearkin.search.trees.kdb.pages import as_points
from nearkin.search.trees.kdb.regions import Region

#: Of the points that are divided in memory. That takes about three times as much.
MEMORY_BYTES = 2**25

_MOST_PILES = 64  # well below the usual limit on open files
_SAMPLED_SHARE = 1 / 16  # of the points that fit in memory
_BLOCKS_IN_MEMORY = 16


class _Pile:
    """Points in order of id, in a file of their own."""

    def __init__(self, file: Any, fields: int) -> None:
        self.file, self.fields, self.count = file, fields, 0

    def append(self, points: Array) -> None:
        self.file.write(points)
        self.count += len(points)

    def blocks(self, length: int) -> Iterator[Array]:
        self.file.seek(0)
        for start in range(0, self.count, length):
            block = np.empty((min(length, self.count - start), self.fields))
            self.file.readinto(block)
            yield block


class Loader:
    def __init__(self, editor: Editor, folder: Path) -> None:
        self._editor, self._folder = editor, folder
        self._fields = editor.shape.columns + 1
        self._most_points = max(MEMORY_BYTES // (8 * self._fields), _BLOCKS_IN_MEMORY * editor.shape.capacity)
        self._block_length = self._most_points // _BLOCKS_IN_MEMORY

    def load(self, blocks: Iterable[Array]) -> None:
        """Fill an empty tree with these rows."""
        change = self._editor.change
        held: list[Array] = []
        for rows in blocks:
            for start in range(0, len(rows), self._most_points):
                held.append(as_points(rows[start : start + self._most_points], change.head.issued))
                ledger.enter(change, held[-1])
                if change.head.rows > self._most_points:
                    held.clear()
        if held:
            held = [np.concatenate(held)] if len(held) > 1 else held
            self._editor.set_root(self._editor.point_pages(held.pop()))
        else:
            self._editor.set_root(self._deal(lambda: ledger.blocks(change), change.head.rows))

    def _deal(self, blocks: Callable[[], Iterator[Array]], count: int) -> Region | None:
        """Point pages and the region pages just above them, which are few enough to keep track of."""
        division = self._divide_sample(blocks(), count)
        with contextlib.ExitStack() as files:
            piles = [  # the files have no names, so nothing is left if the process is killed
                _Pile(files.enter_context(tempfile.TemporaryFile(dir=self._folder)), self._fields)
                for _ in division.planes
            ]
            for block in blocks():
                parts = division.parts_of(block)
                ends = np.bincount(parts, minlength=len(piles)).cumsum()
                dealt = np.split(block.take(parts.argsort(kind="stable"), axis=0), ends[:-1])
                for pile, points in zip(piles, dealt, strict=True):
                    pile.append(points)
            return division.region(lambda part: self._load_pile(piles[part]))

    def _divide_sample(self, blocks: Iterator[Array], count: int) -> Division:
        size, seen, taken = int(self._most_points * _SAMPLED_SHARE), 0, []
        chosen = np.sort(np.random.default_rng(0).choice(count, size, replace=False, shuffle=False))
        for block in blocks:
            taken.append(block[chosen[slice(*chosen.searchsorted([seen, seen + len(block)]))] - seen])
            seen += len(block)
        # A power of two, so that every cut is even, and with room for the sample's error.
        piles = min(2 ** (int(1.2 * count) // self._most_points).bit_length(), _MOST_PILES, size)
        return Division.of(
            np.concatenate(taken), -(-size // piles), self._editor.importance, self._editor.job
        )

    def _load_pile(self, pile: _Pile) -> Region | None:
        with pile.file:
            if pile.count > self._most_points:
                return self._deal(lambda: pile.blocks(self._block_length), pile.count)
            (points,) = pile.blocks(pile.count)
        return self._editor.region_pages(self._editor.point_pages(points))
