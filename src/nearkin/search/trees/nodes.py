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


@kernel
def _pack(points: Array, ids: Array, leaf_rows: int, columns: int, leaves: Array, rows: Array) -> None:
    for leaf in range(len(leaves)):
        own = ids[leaf * leaf_rows : (leaf + 1) * leaf_rows]
        gather(points, own, range(points.shape[1]), leaves, leaf)
        for lane in range(TILE):
            rows[leaf, lane] = own[lane] if lane < len(own) else -1
        for lane in range(len(own), TILE):
            for field in range(points.shape[1]):
                leaves[leaf, field, lane] = np.inf if field < columns else -np.inf


def pack_points(points: Array, ids: Array, job: Job, leaf_rows: int = TILE, are_boxes: bool = False) -> Tree:
    """The tree whose leaves take the points, or boxes, with these int32 ids in turn. It has at least one."""
    count, fields = max(1, -(-len(ids) // leaf_rows)), points.shape[1]
    columns = fields // 2 if are_boxes else fields
    leaves, rows = tiled_zeros(count, fields, np.float64), np.empty((count, TILE), np.int64)
    job.run_slices(
        lambda part: _pack(
            points, ids[part.start * leaf_rows :], leaf_rows, columns, leaves[part], rows[part]
        ),
        count,
        1 + _TASK_VALUES // (TILE * fields),
    )
    return stack_nodes(leaves, rows, columns)
