"""A search takes many queries down the tree together, so that a page is fetched once for all of them."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.threads import checkpoint
from nearkin.compiled.tiles import Array, lane_bits, load, load_at, store, tiled_zeros
from nearkin.compiled.vectors import where
from nearkin.search.trees.kdb.cache import PageCache
from nearkin.search.trees.kdb.pages import LEAST_ID, LEVELS, NUMBER, SLOTS, SPARE, Shape, key_of, level_of
from nearkin.search.trees.kdb.regions import is_above
from nearkin.search.trees.kdb.transactions import Snapshot

_BATCH_VISITS, _LEAST_SHARE = 2**13, 2**9
_LEAST_QUERIES_TO_SORT = 256


class Visits(NamedTuple):
    """Pairs of a query and the number of a page that it needs. The pages are all at one level."""

    queries: Array
    numbers: Array

    @classmethod
    def empty(cls, room: int) -> Self:
        return cls(np.empty(room, np.int64), np.empty(room, np.int64))

    @property
    def level(self) -> int:
        return level_of(self.numbers[0])

    def take(self, chosen: slice | Array) -> "Visits":
        return Visits(self.queries[chosen], self.numbers[chosen])


class Batch(NamedTuple):
    """``pages[slots[i]]`` is visited by ``queries[starts[i]:starts[i + 1]]``."""

    pages: Array
    slots: Array
    starts: Array
    queries: Array


class Pages(NamedTuple):
    """The tree of a snapshot, read through a cache."""

    snapshot: Snapshot
    cache: PageCache

    def to_root(self, queries: Array) -> Visits:
        root = self.snapshot.head.root
        return Visits.empty(0) if root is None else Visits(queries, np.full(len(queries), root))

    def divide(self, visits: Visits, shares: int = 1) -> Iterator[Visits]:
        """Visits in order of page, in lots that each make a batch, and are enough to share among threads."""
        if len(visits.numbers) > 1:
            serials = (visits.numbers - visits.numbers.min()) // LEVELS
            narrowest = np.min_scalar_type(serials.max())  # NumPy has a radix sort for 16 bits
            visits = visits.take(serials.astype(narrowest).argsort(kind="stable"))
        most_pages, starts = self.snapshot.shape.batch_pages, [0]
        if len(visits.numbers) > most_pages:
            starts = _starts(visits.numbers)[:-1:most_pages].tolist()
        step = min(_BATCH_VISITS, max(_LEAST_SHARE, -(-len(visits.numbers) // shares)))
        for start, stop in pairwise([*starts, len(visits.numbers)]):
            for first in range(start, stop, step):
                yield visits.take(slice(first, min(first + step, stop)))

    def fetch(self, lot: Visits) -> Batch:
        checkpoint()
        starts = _starts(lot.numbers)
        pages, slots = self.cache.fetch(lot.numbers[starts[:-1]].tolist(), self.snapshot)
        if lot.level:  # these are held while those below are visited, and must not keep a full cache alive
            pages, slots = pages[slots], np.arange(len(slots))
        return Batch(self.snapshot.shape.as_pages(pages, lot.level), slots, starts, lot.queries)

    def homes(self, queries: Array) -> Array:
        """The number of the point page whose region holds each query, if they are enough to sort."""
        if len(queries) < _LEAST_QUERIES_TO_SORT or self.snapshot.head.root is None:
            return np.zeros(len(queries), np.int64)
        visits = self.to_root(np.arange(len(queries)))
        while visits.level:
            for lot in self.divide(visits):
                _step_down(self.fetch(lot), queries, visits.numbers)
        return visits.numbers


def _starts(numbers: Array) -> Array:
    is_start = np.ones(len(numbers) + 1, bool)
    np.not_equal(numbers[1:], numbers[:-1], out=is_start[1:-1])
    return is_start.nonzero()[0]


@kernel
def _step_down(batch: Batch, queries: Array, numbers: Array) -> None:
    first_cut_field = 2 * queries.shape[1] - LEAST_ID
    for at, slot in enumerate(batch.slots):
        fields, cuts = batch.pages[slot, :first_cut_field], batch.pages[slot, first_cut_field:]
        children = 0
        for number in fields[NUMBER]:
            children += number != SPARE
        for query in batch.queries[batch.starts[at] : batch.starts[at + 1]]:
            cut, child, count = 0, 0, children
            while count > 1:
                key, below = key_of(queries[query, int(cuts[0, cut])]), int(cuts[3, cut])
                if is_above(key, 0.0, cuts[1, cut], cuts[2, cut]):
                    cut, child, count = cut + below, child + below, count - below
                else:
                    cut, count = cut + 1, below
            numbers[query] = fields[NUMBER, child]


class Room(NamedTuple):
    """Tiles for one region page's boxes and one point page's rows, in the form that other trees have."""

    boxes: Array
    children: Array
    leaves: Array
    rows: Array

    @classmethod
    def allocate(cls, shape: Shape) -> Self:
        nodes, leaves = SLOTS // TILE, shape.places // TILE
        return cls(
            tiled_zeros(nodes, 2 * shape.columns, np.float64),
            np.zeros((nodes, TILE), np.int64),
            tiled_zeros(leaves, shape.columns, np.float64),
            np.zeros((leaves, TILE), np.int64),
        )


@inlined
def unpack_points(page: Array, room: Room) -> None:
    columns, places = page.shape[0] - 1, page.shape[1]
    for tile in range(len(room.leaves)):
        is_spare = load_at(page, columns * places + tile * TILE) == SPARE
        for column in range(columns):
            store(
                room.leaves,
                tile,
                column,
                where(is_spare, np.inf, load_at(page, column * places + tile * TILE)),
            )
        for lane in range(TILE):
            room.rows[tile, lane] = page[columns, tile * TILE + lane]


@inlined
def unpack_children(page: Array, room: Room) -> tuple[int, int]:
    """Returns a bit for each child, and one for each child whose rows are all the same."""
    columns, used, varied = room.leaves.shape[1], 0, 0
    numbers = 2 * columns - LEAST_ID + NUMBER
    for tile in range(len(room.boxes)):
        for column in range(columns):
            low = load_at(page, column * SLOTS + tile * TILE)
            high = load_at(page, (columns + column) * SLOTS + tile * TILE)
            varied |= lane_bits(low != high)[0] << tile * TILE
            store(room.boxes, tile, column, where(high == np.inf, -np.inf, low))  # a gap opens both sides
            store(room.boxes, tile, columns + column, high)
        for lane in range(TILE):
            room.children[tile, lane] = page[numbers, tile * TILE + lane]
        used |= lane_bits(load(room.children, tile, 0) >= 0)[0] << tile * TILE
    return used, used & ~varied
