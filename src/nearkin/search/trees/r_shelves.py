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

# Places in the ring of unused tiles. Those from _TAKEN to _RELEASED are free.
# Those from there to _RETIRED have left the tree, but a query may still be reading them.
_TAKEN, _RELEASED, _RETIRED = range(3)


@record
class Shelf(NamedTuple):
    """A tree's leaves, or its nodes. Entries fill a tile's first lanes, and come and go as boxes."""

    tiles: Array
    numbers: Array  # of each tile's rows or children
    sizes: Array
    names: Array  # of each tile. A copy takes over the name, so that nothing else need hear of it
    places: Array  # the tile of each name
    parents: Array  # by name, the name of its node
    births: Array  # the version of the tree for which each tile was made
    ring: Array
    cursors: Array

    def free_tiles(self) -> int:
        return self.cursors[_RELEASED] - self.cursors[_TAKEN]  # type: ignore[no-any-return]

    def take(self, version: int) -> int:
        """A free tile, which still holds what it last did."""
        tile: int = self.ring[self.cursors[_TAKEN] % len(self.ring)]
        self.cursors[_TAKEN] += 1
        self.births[tile] = version
        return tile

    def take_empty(self, version: int, columns: int) -> int:
        tile = self.take(version)
        self.sizes[tile] = 0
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
        self.sizes[copy] = self.sizes[tile]
        self.names[copy], self.names[tile] = self.names[tile], self.names[copy]
        self.places[self.names[copy]], self.places[self.names[tile]] = copy, tile
        self.retire(tile)
        return copy

    def retire(self, tile: int) -> None:
        self.ring[self.cursors[_RETIRED] % len(self.ring)] = tile
        self.cursors[_RETIRED] += 1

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

    def __init__(self, tiles: Array, numbers: Array) -> None:
        """From tiles that are all in use. They are never written to."""
        parents, births, ring = np.zeros(len(tiles), np.int32), *np.zeros((2, len(tiles)), np.int64)
        sizes = (numbers >= 0).sum(axis=1)
        names, cursors = np.arange(len(tiles)), np.zeros(3, np.int64)
        self.shelf = Shelf(tiles, numbers, sizes, names, names.copy(), parents, births, ring, cursors)
        self._views: deque[tuple[weakref.ref[object], int]] = deque()

    def supersede(self, view: object) -> None:
        """The tiles retired so far stay as they are while this view, or an earlier one, is in use."""
        self._views.append((weakref.ref(view), self.shelf.cursors.item(_RETIRED)))

    def provide(self, wanted: int) -> None:
        """Have at least so many free tiles."""
        while self._views and self._views[0][0]() is None:
            self.shelf.cursors[_RELEASED] = self._views.popleft()[1]
        if self.shelf.free_tiles() < wanted:
            self._move(wanted)

    def _move(self, wanted: int) -> None:
        """Leave the old arrays to their readers. However slow they are, every retired tile is then free."""
        old, size = self.shelf, len(self.shelf.tiles)
        unused = old.ring.take(np.arange(old.cursors[_TAKEN], old.cursors[_RETIRED]), mode="wrap")
        room = max(size, (size - len(unused)) * 3 // 2 + 4 * wanted)
        tiles = tiled_zeros(room, old.tiles.shape[1], np.float64)
        tiles[:size] = old.tiles
        names, places, free = (np.append(a, np.arange(size, room)) for a in (old.names, old.places, unused))
        numbers, sizes, parents, births, ring = (
            lengthened(array, room) for array in (old.numbers, old.sizes, old.parents, old.births, free)
        )
        cursors = np.array([0, len(free), len(free)])
        self.shelf = Shelf(tiles, numbers, sizes, names, places, parents, births, ring, cursors)
        self._views.clear()


def lengthened(array: Array, length: int) -> Array:
    """A copy with zeros at the end."""
    longer = np.zeros((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
