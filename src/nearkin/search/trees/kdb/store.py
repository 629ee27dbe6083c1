"""The K-D-B tree as what stands behind an index."""

import contextlib
import itertools
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from numbers import Integral
from pathlib import Path
from typing import Any, Final, NamedTuple, Self

import numpy as np

from nearkin.compiled.memory import require_memory
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.measures import FittedMeasure
from nearkin.measures.formulas import Formula
from nearkin.measures.saving import measure_from_bytes, measure_to_bytes
from nearkin.saving import FilePath, resolved
from nearkin.search.collectors import Matches
from nearkin.search.driving import find_nearest, find_within
from nearkin.search.families import split_importance
from nearkin.search.stores import Listing, Relation, Request
from nearkin.search.trees.kdb import database, inspection, ledger
from nearkin.search.trees.kdb.cache import PageCache
from nearkin.search.trees.kdb.editing import Editor
from nearkin.search.trees.kdb.file import PageFile, drafting
from nearkin.search.trees.kdb.loading import Loader
from nearkin.search.trees.kdb.pages import SLOTS, as_points
from nearkin.search.trees.kdb.transactions import Change, Head
from nearkin.search.trees.kdb.visits import Pages
from nearkin.search.trees.kdb.walk import PageSearch
from nearkin.search.trees.kdb.windows import find_in_boxes

CACHE_BYTES: Final = 48 * 2**20


class Settings(NamedTuple):
    """Kept in the file."""

    n_jobs: int | None = None
    cache_bytes: int = CACHE_BYTES

    def with_cache(self, size: int | None) -> "Settings":
        if size is None:
            return self
        if not isinstance(size, Integral) or isinstance(size, bool) or size < 0:
            raise ValueError(f"cache_bytes must be a whole number of bytes, 0 or more, not {size!r}.")
        return self._replace(cache_bytes=int(size))


class KdbView:
    def __init__(self, formula: Formula, pages: Pages) -> None:
        self._pages, self._snapshot, self._search = pages, pages.snapshot, PageSearch(formula, pages)

    @property
    def issued(self) -> int:
        return self._snapshot.head.issued

    def __len__(self) -> int:
        return self._snapshot.head.rows

    def holds(self, ids: Array) -> Array:
        return np.ones(len(ids), bool) if len(self) == self.issued else ledger.holds(self._snapshot, ids)

    def held_ids(self) -> Array:
        return np.flatnonzero(self.holds(np.arange(self.issued)))

    def contents(self) -> tuple[Array, Array]:
        columns = self._snapshot.head.columns
        require_memory(8 * len(self) * (columns + 1), "Reading every row", "Pass queries, some at a time.")
        ids, rows, start = np.empty(len(self), np.int64), np.empty((len(self), columns)), 0
        for points in ledger.blocks(self._snapshot):
            block = slice(start, start := start + len(points))
            ids[block], rows[block] = points[:, -1], points[:, :-1]
        return ids, rows

    def nearest(self, queries: Array, k: int, request: Request) -> tuple[Array, Array]:
        return find_nearest(self._search, queries, k, request)

    def within(self, queries: Array, radii: Array, request: Request) -> list[Matches]:
        return find_within(self._search, queries, radii, request)

    def in_boxes(self, lows: Array, highs: Array, relation: Relation, request: Request) -> Listing:
        return find_in_boxes(self._pages, lows, highs, relation, request)

    def check(self) -> None:
        inspection.check(self._snapshot)

    def describe(self, names: list[str], depth: int) -> str:
        return inspection.describe(self._snapshot, names, depth)


class _TemporaryPlace:
    """A path in a folder that goes away with this object, in the process that made it."""

    def __init__(self) -> None:
        folder = Path(tempfile.mkdtemp(prefix="nearkin-")).resolve()
        self.path = folder / "rows.kdb"
        self.remove = weakref.finalize(self, _remove_folder, folder, os.getpid())


def _remove_folder(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def _resolved(place: FilePath | _TemporaryPlace) -> Path:
    """Every name for a file must lead to the same log and lock, from any working directory."""
    return place.path if isinstance(place, _TemporaryPlace) else resolved(place)


class KdbStore:
    algorithm: Final = "kdb_tree"

    def __init__(self, place: FilePath | _TemporaryPlace, cache_bytes: int | None = None) -> None:
        """Open a file. Only its head and its measure are read."""
        self._place, self.path = place, _resolved(place)
        self._file = PageFile(self.path)
        weakref.finalize(self, self._file.close)
        try:
            with self._file.reading() as snapshot:
                self.measure = measure_from_bytes(snapshot.measure(), name=repr(str(self.path)))
            self.settings = Settings(**snapshot.head.settings).with_cache(cache_bytes)
        except BaseException:
            self._file.close()  # a traceback may keep this object for long
            raise
        self.cache = PageCache(self.settings.cache_bytes // snapshot.shape.page_bytes)

    @classmethod
    def build(
        cls,
        measure: FittedMeasure,
        blocks: Iterable[Array],
        path: FilePath | None,
        settings: Settings,
        fanout: int = SLOTS,
    ) -> Self:
        """From blocks of encoded rows, of which the first is not empty."""
        blocks = iter(blocks)
        first = next(blocks)
        importance = split_importance(measure.formula, first)
        head = Head(first.shape[1], fanout, importance.tolist(), settings._asdict())
        place = _TemporaryPlace() if path is None else path
        with drafting(target := _resolved(place)) as draft:
            change = Change(draft, target, head)
            change.write_measure(measure_to_bytes(measure))
            editor = Editor(change, measure.job(settings.n_jobs))
            Loader(editor, target.parent).load(itertools.chain([first], blocks))
            change.commit()
        return cls(place)

    @contextlib.contextmanager
    def reading(self) -> Iterator[KdbView]:
        with self._file.reading() as snapshot:
            yield KdbView(self.measure.formula, Pages(snapshot, self.cache))

    def tally(self) -> tuple[int, int]:
        with self.reading() as view:
            return view.issued, len(view)

    def add(self, rows: Array, job: Job) -> None:
        with self._file.changing() as change:
            points = as_points(rows, change.head.issued)
            ledger.enter(change, points)
            Editor(change, job).insert(points)

    def remove(self, ids: Array, job: Job) -> None:
        with self._file.changing() as change:
            Editor(change, job).remove(ledger.strike(change, ids))

    def save(self, path: FilePath) -> None:
        """Write a copy, unless the path is its own, which every commit has saved."""
        with self._file.reading() as snapshot:  # which fails if the path no longer leads to these rows
            if (target := _resolved(path)) != self.path:
                with drafting(target) as draft, database.explaining(target):
                    snapshot.copy_to(draft)

    def close(self) -> None:
        self._file.close()
        self.cache.clear()
        if isinstance(self._place, _TemporaryPlace):
            self._place.remove()

    def __reduce__(self) -> tuple[Any, ...]:
        """A named file may be larger than memory, and is opened again. A temporary one is copied."""
        if not isinstance(self._place, _TemporaryPlace):
            return KdbStore, (self.path, self.settings.cache_bytes)
        copy = _TemporaryPlace()
        self.save(copy.path)
        return _from_bytes, (copy.path.read_bytes(),)


def _from_bytes(data: bytes) -> KdbStore:
    place = _TemporaryPlace()
    place.path.write_bytes(data)
    return KdbStore(place)
