"""The tiles of a changing tree. A change copies each tile that it writes to, so queries need no lock."""

import weakref
from collections import deque
from typing import NamedTuple

import numpy as np

from nearkin.compiled.decorators import record
from nearkin.compiled.tiles import (
    Array,
    first_lane,
    float64_tile,
    int64_tile,
    lane_bits,
    load,
    store,
    tiled_zeros,
)
from nearkin.search.trees.nodes import side_of

_NO_ID = np.iinfo(np.int64).max
_FREE, _RETIRED = range(2)  # the places in a shelf's counts


@record
class Shelf(NamedTuple):
    """A tree's leaves, or its nodes. Entries fill a tile's first lanes, and come and go as boxes."""

    tiles: Array
    numbers: Array  # of each tile's rows or children
    sizes: Array
    firsts: Array  # at most the least id under each tile, which lets a query pass over ties
    names: Array  # of each tile. A copy takes over the name, so that nothing else need hear of it
    places: Array  # the tile of each name
    parents: Array  # by name, the name of its node
    births: Array  # the version of the tree for which each tile was made
    free: Array  # a stack, so that the tiles still in cache are taken first
    retired: Array  # by this version. Queries may still be reading them
    counts: Array

    def has_free(self, wanted: int) -> bool:
        return bool(self.counts[_FREE] >= wanted)

    def take(self, version: int) -> int:
        """A free tile, which still holds what it last did."""
        self.counts[_FREE] -= 1
        tile: int = self.free[self.counts[_FREE]]
        self.births[tile] = version
        return tile

    def take_empty(self, version: int, columns: int) -> int:
        tile = self.take(version)
        self.sizes[tile], self.firsts[tile] = 0, _NO_ID
        for field in range(self.tiles.shape[1]):
            store(self.tiles, tile, field, float64_tile(np.inf if field < columns else -np.inf))
        store(self.numbers, tile, 0, int64_tile(-1))
        return tile

    def replace(self, tile: int, version: int) -> int:
        """Retire a tile in favour of a copy."""
        copy = self.take(version)
        for field in range(self.tiles.shape[1]):
            store(self.tiles, copy, field, load(self.tiles, tile, field))
        store(self.numbers, copy, 0, load(self.numbers, tile, 0))
        self.sizes[copy], self.firsts[copy] = self.sizes[tile], self.firsts[tile]
        self.names[copy], self.names[tile] = self.names[tile], self.names[copy]
        self.places[self.names[copy]], self.places[self.names[tile]] = copy, tile
        self.retire(tile)
        return copy

    def retire(self, tile: int) -> None:
        self.retired[self.counts[_RETIRED]] = tile
        self.counts[_RETIRED] += 1

    def lane_of(self, tile: int, number: int) -> int:
        lane: int = first_lane(lane_bits(load(self.numbers, tile, 0) == number)[0])
        return lane

    def write(self, tile: int, lane: int, box: Array) -> None:
        fields = self.tiles.shape[1]
        for field in range(fields):
            is_gap = fields < len(box) and box[field] != box[fields + field]
            self.tiles[tile, field, lane] = np.nan if is_gap else box[field]

    def widen(self, node: int, lane: int, box: Array) -> None:
        sides, columns = self.tiles[node, :, lane], len(box) // 2
        for low in range(columns):
            high = columns + low
            sides[low], sides[high] = min(sides[low], box[low]), max(sides[high], box[high])

    def append(self, tile: int, box: Array, number: int) -> None:
        self.write(tile, self.sizes[tile], box)
        self.numbers[tile, self.sizes[tile]] = number
        self.sizes[tile] += 1

    def drop(self, tile: int, lane: int, columns: int) -> None:
        """The last entry takes its place."""
        self.sizes[tile] -= 1
        last = self.sizes[tile]
        self.numbers[tile, lane] = self.numbers[tile, last]
        self.numbers[tile, last] = -1
        for field in range(self.tiles.shape[1]):
            self.tiles[tile, field, lane] = self.tiles[tile, field, last]
            self.tiles[tile, field, last] = np.inf if field < columns else -np.inf

    def bound(self, tile: int, box: Array) -> None:
        """Write the box around a tile's entries."""
        columns = len(box) // 2
        for column in range(columns):
            box[column], box[columns + column] = side_of(self.tiles, self.numbers, tile, column, columns)


class Stock:
    """Keeps a shelf in free tiles: the retired ones that nobody can be reading, or else new ones."""

    def __init__(self, tiles: Array, numbers: Array, firsts: Array, used: int) -> None:
        """From packed tiles, of which the first so many are the tree's."""
        room, names = len(tiles), np.arange(len(tiles))
        sizes = lengthened((numbers[:used] >= 0).sum(axis=1), room)
        parents, (births, retired) = np.zeros(room, np.int32), np.zeros((2, room), np.int64)
        lists = names[::-1].copy(), retired, np.array([room - used, 0])
        self.shelf = Shelf(tiles, numbers, sizes, firsts, names, names.copy(), parents, births, *lists)
        self._resting: deque[tuple[weakref.ref[Array], Array]] = deque()

    def end_version(self, last_read: weakref.ref[Array]) -> None:
        """The tiles that it retired rest until this reference is dead, and every earlier one."""
        self._resting.append((last_read, self._take_retired()))

    def provide(self, wanted: int) -> None:
        """Have at least so many free tiles."""
        while self._resting and self._resting[0][0]() is None:
            self._release(self._resting.popleft()[1])
        if not self.shelf.has_free(wanted):
            self._move(wanted)

    def _take_retired(self) -> Array:
        retired = self.shelf.retired[: self.shelf.counts[_RETIRED]].copy()
        self.shelf.counts[_RETIRED] = 0
        return retired

    def _release(self, tiles: Array) -> None:
        top = self.shelf.counts.item(_FREE)
        self.shelf.free[top : top + len(tiles)], self.shelf.counts[_FREE] = tiles, top + len(tiles)

    def _move(self, wanted: int) -> None:
        """Leave the old arrays to their readers. However slow they are, every retired tile is then free."""
        self._release(np.concatenate([self._take_retired(), *(tiles for _, tiles in self._resting)]))
        self._resting.clear()
        old, size = self.shelf, len(self.shelf.tiles)
        free = old.free[: old.counts[_FREE]]
        room = max(size, (size - len(free)) * 3 // 2 + 4 * wanted)
        tiles, new = tiled_zeros(room, old.tiles.shape[1], np.float64), np.arange(size, room)
        tiles[:size] = old.tiles
        numbers, sizes, firsts, parents, births, retired = (
            lengthened(array, room)
            for array in (old.numbers, old.sizes, old.firsts, old.parents, old.births, old.retired)
        )
        stack = lengthened(np.append(new, free), room)
        names, places = np.append(old.names, new), np.append(old.places, new)
        counts = np.array([len(new) + len(free), 0])
        self.shelf = Shelf(
            tiles, numbers, sizes, firsts, names, places, parents, births, stack, retired, counts
        )


def lengthened(array: Array, length: int) -> Array:
    """A copy with zeros at the end."""
    longer = np.zeros((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
