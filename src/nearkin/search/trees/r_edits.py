"""Insertion and removal in an R*-tree, as a draft that no query sees until it is whole.

Leaves are level 0. Whatever needs a place waits on one stack, with its level: a new row, the entries that
a full tile evicts, the new half of a split one, and the orphans of one that was too empty.
"""

import weakref
from itertools import islice
from typing import Any, Final, NamedTuple

import numpy as np

from nearkin.compiled.decorators import inlined, kernel, record, specialised
from nearkin.compiled.processor import TILE
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.search.trees.nodes import Tree
from nearkin.search.trees.r_choices import EVICTED, LEAST_FILL, Judge
from nearkin.search.trees.r_inspection import levels_of
from nearkin.search.trees.r_shelves import Shelf, Stock, lengthened

#: The departure of a row that has not been removed.
NEVER: Final = np.iinfo(np.int64).max

_MOST_LEVELS = 40  # every level at least triples the rows
_VALUES_PER_CALL = 2**16  # rows times columns squared, which is how a split's cost grows
_NO_IDS = np.empty(0, np.int64)

# The places in a draft's state. _EVICTING has a bit for each level that evicted for the row in hand.
_ROOT, _HEIGHT, _WAITING, _EVICTING = range(4)


@inlined
def _as_box(entry: Array, box: Array) -> None:
    """A point is both corners, and a gap is unbounded."""
    columns = len(box) // 2
    for column in range(columns):
        low, high = entry[column], entry[len(entry) - columns + column]
        box[column], box[columns + column] = (low, high) if low == low else (-np.inf, np.inf)


@record
class Draft(NamedTuple):
    leaves: Shelf
    nodes: Shelf
    homes: Array  # for each id, the name of its leaf
    judge: Judge
    state: Array
    path: Array  # for each level, the tile in hand and its lane in the one above
    waiting_boxes: Array
    waiting: Array  # the number and the level of each
    box: Array  # scratch

    def shelf(self, level: int) -> Shelf:
        return self.nodes if level else self.leaves

    def holder(self, level: int, number: int) -> int:
        """The tile of this level that an entry is in."""
        below = self.shelf(level - 1)
        tile: int = self.shelf(level).places[
            below.parents[below.names[number]] if level else self.homes[number]
        ]
        return tile

    def settle(self, level: int, number: Any, tile: Any) -> None:
        if level:
            below = self.shelf(level - 1)
            below.parents[below.names[number]] = self.nodes.names[tile]
        else:
            self.homes[number] = self.leaves.names[tile]

    def count_in(self, level: int, number: int, tile: int) -> None:
        """Lower a tile's first id to that of an entry in it or under it."""
        firsts = self.shelf(level).firsts
        firsts[tile] = min(firsts[tile], self.shelf(level - 1).firsts[number] if level else number)

    def wait(self, entry: Array, number: int, level: int) -> None:
        top = self.state[_WAITING]
        self.state[_WAITING] += 1
        self.waiting[top, 0], self.waiting[top, 1] = number, level
        _as_box(entry, self.waiting_boxes[top])

    def enter(self, level: int, lane: int, version: int) -> int:
        """Extend the path to the root, or to a child of the tile above. Returns a tile of this version."""
        shelf, is_root = self.shelf(level), level == self.state[_HEIGHT]
        link = self.state[_ROOT:] if is_root else self.nodes.numbers[self.path[level + 1, 0], lane:]
        if shelf.births[link[0]] != version:
            link[0] = shelf.replace(link[0], version)
        tile: int = link[0]
        self.path[level, 0], self.path[level, 1] = tile, lane
        return tile

    def tighten(self, lowest: int) -> None:
        """Bring up to date the boxes of the path's tiles, from this level up."""
        for level in range(lowest, self.state[_HEIGHT]):
            self.shelf(level).bound(self.path[level, 0], self.box)
            sides, has_moved = self.nodes.tiles[self.path[level + 1, 0], :, self.path[level, 1]], False
            for field in range(len(sides)):
                has_moved |= sides[field] != self.box[field]
                sides[field] = self.box[field]
            if not has_moved:
                break

    def place(self, version: int) -> None:
        """Put the last waiting entry in the best tile of its level, or only make room there."""
        top = self.state[_WAITING] - 1
        box, number, level, lane = self.waiting_boxes[top], self.waiting[top, 0], self.waiting[top, 1], 0
        for above in range(self.state[_HEIGHT], level - 1, -1):
            tile = self.enter(above, lane, version)
            if above > level:
                lane = self.judge.choose_child(self.nodes, tile, box, above == 1)
        shelf = self.shelf(level)
        if shelf.sizes[tile] < TILE:
            shelf.append(tile, box, number)
            self.settle(level, number, tile)
            self.count_in(level, number, tile)
            self.state[_WAITING] = top
            for above in range(level + 1, self.state[_HEIGHT] + 1):
                self.count_in(above, self.path[above - 1, 0], self.path[above, 0])
                self.nodes.widen(self.path[above, 0], self.path[above - 1, 1], box)
        else:
            self.relieve(level, box, version)
            self.tighten(level)

    def relieve(self, level: int, box: Array, version: int) -> None:
        """Evict a full tile's outermost entries, once a level for each row. Otherwise split it."""
        shelf, tile, judge, columns = self.shelf(level), self.path[level, 0], self.judge, len(box) // 2
        judge.examine(shelf.tiles, tile, box)
        is_root = level == self.state[_HEIGHT]
        if is_root or self.state[_EVICTING] >> level & 1:
            kept, sibling = judge.choose_split(shelf.tiles.shape[1]), shelf.take_empty(version, columns)
        else:
            kept, sibling = TILE - EVICTED, -1
            judge.order_from_centre()
            self.state[_EVICTING] |= 1 << level
        leaving = 0
        for at in range(TILE - 1, kept - 1, -1):  # the innermost is the first to be placed again
            lane = judge.order[at]
            number, leaving = shelf.numbers[tile, lane], leaving | 1 << lane
            if sibling < 0:
                self.wait(shelf.tiles[tile, :, lane], number, level)
            else:
                _as_box(shelf.tiles[tile, :, lane], self.box)
                shelf.append(sibling, self.box, number)
                self.settle(level, number, sibling)
                self.count_in(level, number, sibling)
        for lane in range(TILE - 1, -1, -1):
            if leaving >> lane & 1:
                shelf.drop(tile, lane, columns)
        if sibling >= 0:
            shelf.bound(sibling, self.box)
            self.wait(self.box, sibling, level + 1)
        if is_root:
            root = shelf.take_empty(version, columns)
            shelf.append(root, self.box, tile)  # with any box, since the caller tightens it
            self.state[_ROOT] = self.path[level + 1, 0] = root
            self.settle(level + 1, tile, root)
            self.count_in(level + 1, tile, root)
            self.state[_HEIGHT] = level + 1

    def remove(self, row: int, version: int) -> None:
        """Take a row out of its leaf. Each tile that this leaves too empty goes, and its entries wait."""
        height, number, columns = self.state[_HEIGHT], row, len(self.box) // 2
        for level in range(height + 1):
            self.path[level, 0] = number = self.holder(level, number)
        lane = 0
        for level in range(height, -1, -1):
            tile = self.enter(level, lane, version)
            lane = self.shelf(level).lane_of(tile, self.path[level - 1, 0] if level else row)
        is_last_leaf = self.nodes.sizes[self.state[_ROOT]] == 1
        for level in range(height + 1):
            shelf, tile = self.shelf(level), self.path[level, 0]
            shelf.drop(tile, lane, columns)
            if shelf.sizes[tile] >= LEAST_FILL or level == height or is_last_leaf:
                break
            for lane in range(shelf.sizes[tile]):
                self.wait(shelf.tiles[tile, :, lane], shelf.numbers[tile, lane], level)
            shelf.retire(tile)
            lane = self.path[level, 1]
        self.tighten(level)


@kernel
def _edit(draft: Draft, version: int, ids: Array, rows: Array, first_id: int) -> int:
    """Remove the ids, or add the rows. Returns how many were begun, or -1 when all are done.

    It stops early for want of free tiles.
    """
    state, nodes, begun = draft.state, draft.nodes, 0
    while draft.leaves.has_free(2) and nodes.has_free(state[_HEIGHT] + 2):
        if state[_WAITING]:
            draft.place(version)
        elif state[_HEIGHT] > 1 and nodes.sizes[state[_ROOT]] == 1:
            nodes.retire(state[_ROOT])
            state[_ROOT], state[_HEIGHT] = nodes.numbers[state[_ROOT], 0], state[_HEIGHT] - 1
        elif begun == len(ids) + len(rows):
            return -1
        else:
            if len(ids):
                draft.remove(ids[begun], version)
            else:
                draft.wait(rows[begun], first_id + begun, 0)
            state[_EVICTING], begun = 0, begun + 1
    return begun


@kernel
def _find_homes(rows: Array, homes: Array) -> None:
    for leaf in range(len(rows)):
        for row in rows[leaf]:
            if row >= 0:
                homes[row] = leaf


class Editor:
    """Makes the versions of a packed tree, one after another. It is of no use after a change that failed."""

    def __init__(self, tree: Tree, departures: Array, importance: Array) -> None:
        self.version, self.departures = 1, lengthened(departures, len(departures) * 3 // 2)
        levels = list(islice(levels_of(tree), tree.height))
        leaves = int(levels[-1].sizes.sum())
        self._leaves = Stock(tree.leaves, tree.rows, tree.leaf_firsts, leaves)
        self._nodes = Stock(tree.boxes, tree.children, tree.node_firsts, len(tree.boxes))
        # Each version has an array of children of its own, which lives as long as any thread walks it.
        self._last_read = weakref.ref(tree.children)
        fields, room = tree.boxes.shape[1], _MOST_LEVELS * TILE
        self._draft = Draft(
            self._leaves.shelf,
            self._nodes.shelf,
            np.zeros(len(self.departures), np.int32),
            Judge.weighing(importance),
            np.array([tree.root, tree.height, 0, 0]),
            np.zeros((_MOST_LEVELS, 2), np.int64),
            np.empty((room, fields)),
            np.empty((room, 2), np.int64),
            np.empty(fields),
        )
        _find_homes(tree.rows[:leaves], self._draft.homes)
        for level in levels:
            self._draft.settle(level.height, level.numbers[level.is_used], level.tiles.repeat(level.sizes))
        self._no_rows = np.empty((0, tree.leaves.shape[1]))
        self._step = 1 + _VALUES_PER_CALL // len(importance) ** 2
        self._edit = specialised(_edit, self._draft, 0, _NO_IDS, self._no_rows, 0)

    def add(self, rows: Array, first_id: int, job: Job) -> None:
        """The rows are plain float64."""
        if (issued := first_id + len(rows)) > len(self.departures):
            self.departures = lengthened(self.departures, issued * 3 // 2)
            self._draft = self._draft._replace(homes=lengthened(self._draft.homes, len(self.departures)))
        self.departures[first_id:issued] = NEVER
        self._run(_NO_IDS, rows, first_id, job)

    def remove(self, ids: Array, job: Job) -> None:
        self.departures[ids] = self.version
        self._run(np.array(ids, np.int64), self._no_rows, 0, job)

    def finish(self) -> Tree:
        leaves, nodes, state = self._draft.leaves, self._draft.nodes, self._draft.state
        children = nodes.numbers.view()
        self._leaves.end_version(self._last_read)
        self._nodes.end_version(self._last_read)
        self.version, self._last_read = self.version + 1, weakref.ref(children)
        root, height = state.item(_ROOT), state.item(_HEIGHT)
        return Tree(
            nodes.tiles, children, leaves.tiles, leaves.numbers, root, height, leaves.firsts, nodes.firsts
        )

    def _run(self, ids: Array, rows: Array, first_id: int, job: Job) -> None:
        start, count = 0, len(ids) + len(rows)
        while True:
            job.checkpoint()
            self._leaves.provide(2)
            self._nodes.provide(self._draft.state.item(_HEIGHT) + 2)
            if self._draft.leaves is not self._leaves.shelf or self._draft.nodes is not self._nodes.shelf:
                self._draft = self._draft._replace(leaves=self._leaves.shelf, nodes=self._nodes.shelf)
            part = slice(start, start + self._step)
            begun = self._edit(self._draft, self.version, ids[part], rows[part], first_id + start)
            start += self._step if begun < 0 else begun
            if begun < 0 and start >= count:
                return
