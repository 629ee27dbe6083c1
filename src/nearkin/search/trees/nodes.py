"""The form in which trees are walked: a node is a tile of its children's boxes, and a leaf a tile of rows."""

from typing import NamedTuple

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.ranks import greatest, least
from nearkin.compiled.rows import gather
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array, count_tiles, load, tiled_zeros
from nearkin.compiled.vectors import maximum, minimum, where

_TASK_VALUES = 2**17
_NO_FIRSTS = np.empty(0, np.int64)


class Tree(NamedTuple):
    """All leaves lie at one depth. A box's fields are its low corner, then its high one.

    A spare lane has the number -1. Its box runs from infinity to minus infinity, and its point is infinite.
    A box is unbounded along a column in which one of its rows has a gap.
    """

    boxes: Array  # float64 (nodes, 2 * columns, TILE)
    children: Array  # int64 (nodes, TILE): nodes, or at the lowest level leaves
    leaves: Array  # float64 (leaves, fields, TILE): points, or boxes. It may be the same array as ``boxes``
    rows: Array  # int64 (leaves, TILE)
    root: int
    height: int  # the levels of nodes, which is at least 1
    # Where copies of a row are kept singly: for each leaf, and each node, at most its rows' least id.
    leaf_firsts: Array = _NO_FIRSTS
    node_firsts: Array = _NO_FIRSTS


@inlined
def side_of(tiles: Array, numbers: Array, tile: int, column: int, columns: int) -> tuple[float, float]:
    """One side of the box around a tile of points or boxes."""
    is_used = load(numbers, tile, 0) >= 0
    lows, highs = load(tiles, tile, column), load(tiles, tile, tiles.shape[1] - columns + column)
    lows, highs = maximum(lows, -np.inf), minimum(highs, np.inf)  # a gap opens both ends
    return least(where(is_used, lows, np.inf)), greatest(where(is_used, highs, -np.inf))


@kernel
def _bound_tiles(tiles: Array, numbers: Array, boxes: Array) -> None:
    """Write the box around each tile of points or boxes into the next lane of ``boxes``."""
    columns = boxes.shape[1] // 2
    for tile in range(len(tiles)):
        box = boxes[tile // TILE, :, tile % TILE]
        for column in range(columns):
            box[column], box[columns + column] = side_of(tiles, numbers, tile, column, columns)


def stack_nodes(leaves: Array, rows: Array, columns: int) -> Tree:
    """The tree in which each node holds the next TILE leaves, or nodes, of the level below."""
    counts = [count_tiles(len(leaves))]
    while counts[-1] > 1:
        counts.append(count_tiles(counts[-1]))
    boxes = tiled_zeros(sum(counts), 2 * columns, np.float64)
    boxes[:, :columns], boxes[:, columns:] = np.inf, -np.inf
    children = np.full((len(boxes), TILE), -1)
    below, numbers, first_below, start = leaves, rows, 0, 0
    for count in counts:
        level = slice(start, start + count)
        _bound_tiles(below, numbers, boxes[level])
        children[level].ravel()[: len(below)] = first_below + np.arange(len(below))
        below, numbers, first_below, start = boxes[level], children[level], start, level.stop
    return Tree(boxes, children, leaves, rows, len(boxes) - 1, len(counts))


def with_firsts(tree: Tree, used_leaves: int) -> Tree:
    """A tree that ``stack_nodes`` made, with the least id under each of its tiles."""
    below = tree.rows[:used_leaves].view(np.uint64).min(axis=1)  # -1 is then the greatest
    leaf_firsts, levels = np.zeros(len(tree.rows), np.int64), []
    leaf_firsts[:used_leaves] = below
    for _ in range(tree.height):
        levels.append(below := np.minimum.reduceat(below, np.arange(0, len(below), TILE)))
    return tree._replace(leaf_firsts=leaf_firsts, node_firsts=np.concatenate(levels).astype(np.int64))


@kernel
def _fill(
    points: Array, order: Array, ids: Array, size: int, blank: Array, leaves: Array, rows: Array
) -> None:
    for leaf in range(max(1, (len(ids) + size - 1) // size)):
        own = ids[leaf * size : (leaf + 1) * size]
        gather(points, order[leaf * size : (leaf + 1) * size], leaves, leaf)
        for lane in range(len(own)):
            rows[leaf, lane] = own[lane]
        for lane in range(len(own), TILE):
            rows[leaf, lane] = -1
            for field in range(len(blank)):
                leaves[leaf, field, lane] = blank[field]


class PointLeaves:
    """Leaves of ``size`` rows for so many points, or boxes, which threads fill.

    ``room`` makes the arrays so many times as long. The rest takes no memory until it is written to.
    """

    def __init__(
        self, count: int, fields: int, size: int = TILE, are_boxes: bool = False, room: int = 1
    ) -> None:
        self._size, self._used = size, max(1, -(-count // size))
        self._columns = fields // 2 if are_boxes else fields
        self._blank = np.where(np.arange(fields) < self._columns, np.inf, -np.inf)
        self._leaves = tiled_zeros(room * self._used, fields, np.float64)
        self._rows = np.empty((len(self._leaves), TILE), np.int64)

    def fill(self, first_leaf: int, points: Array, order: Array, ids: Array) -> None:
        """Lay out ``points[order]`` under these ids, from one leaf on. Both are int32."""
        _fill(points, order, ids, self._size, self._blank, self._leaves[first_leaf:], self._rows[first_leaf:])

    def pack(self, points: Array, order: Array, job: Job) -> Tree:
        """The tree of ``points[order]``, whose ids are their positions. With none, it has an empty leaf."""
        size, count = self._size, max(1, len(order))
        step = size * (1 + _TASK_VALUES // (size * points.shape[1]))
        job.run_slices(
            lambda part: self.fill(part.start // size, points, order[part], order[part]), count, step
        )
        return self.tree()

    def tree(self) -> Tree:
        tree = stack_nodes(self._leaves[: self._used], self._rows[: self._used], self._columns)
        return tree._replace(leaves=self._leaves, rows=self._rows)


def pack_points(points: Array, ids: Array, job: Job) -> Tree:
    """The tree whose leaves take the points with these int32 ids in turn."""
    return PointLeaves(len(ids), points.shape[1]).pack(points, ids, job)
