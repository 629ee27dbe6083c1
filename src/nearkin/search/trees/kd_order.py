"""The splits of a k-d tree: rows are divided along their widest column, again and again, into full tiles.

The tree is complete and needs no pointers. The root is node 1, and node i has the children 2i and 2i + 1.
At each level the nodes are runs of equal length in one array of ids, apart from a shorter last one. Rows
that tie with a median fall on either side of it, which keeps the depth the same for any data.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.ranks import greatest, least
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array, as_plain_float64, float64_tile, lane_bits, load
from nearkin.compiled.vectors import maximum, minimum, ones_in, where
from nearkin.measures.formulas import rows_at

_LARGEST = float(np.finfo(np.float64).max)
_SAMPLE = 24  # the most rows that choose a node's column
_GOLDEN_SECTION = 0x9E3779B9  # of 2**32
_TASK_VALUES = 2**17  # a subtree of so many is copied out, and finished while it is in cache
_LEAST_TASK_ROWS = 2**14  # fewer are split before a thread could wake
_HOME_LEVELS = 16  # their numbers fit in 16 bits, which NumPy sorts by radix
_LEAST_QUERIES_TO_SORT = 256
_HOME_BATCH = 64


@kernel
def _find_homes(queries: Array, columns: Array, cuts: Array, levels: int, homes: Array) -> None:
    for start in range(0, len(queries), _HOME_BATCH):  # so that the steps of one query do not wait in line
        batch, nodes = queries[start : start + _HOME_BATCH], homes[start : start + _HOME_BATCH]
        for level in range(levels):
            for at in range(len(batch)):
                node = (1 << level) + nodes[at]
                nodes[at] = 2 * nodes[at] + (not batch[at, columns[node]] <= cuts[node])


class Splits(NamedTuple):
    """By node. The left child's values are at most the cut, and the right child's at least."""

    columns: Array
    cuts: Array  # infinite where there is no right child

    @property
    def levels(self) -> int:
        return len(self.cuts).bit_length() - 1

    def homes(self, queries: Array, job: Job) -> Array:
        """For each query, the place from the left of a small subtree whose region holds it."""
        homes = np.zeros(len(queries), np.uint16)
        if len(queries) < _LEAST_QUERIES_TO_SORT:
            return homes
        levels = min(self.levels, _HOME_LEVELS)

        def find(part: slice) -> None:
            _find_homes(as_plain_float64(queries[part]), self.columns, self.cuts, levels, homes[part])

        job.run_slices(find, len(queries), 2**14)
        return homes


@inlined
def _widest_column(points: Array, ids: Array, importance: Array) -> int:
    """The one in which a sample of these rows spreads most or, if it is all one row, they all do."""
    count, widest, chosen = min(_SAMPLE, 8 + len(ids) // 32), 0.0, 0
    while count:
        for column in range(points.shape[1]):
            low, high = np.inf, -np.inf
            for step in range(count):  # an even stride could fall in step with the rows of a grid
                at = step if count == len(ids) else (step * _GOLDEN_SECTION & 0xFFFFFFFF) * len(ids) >> 32
                value = np.float64(points[np.uint32(ids[np.uint64(at)]), column])
                low, high = (value if value < low else low), (value if value > high else high)
            spread = (high - low) * importance[column]
            if spread > widest:
                widest, chosen = spread, column
        count = len(ids) if widest == 0 and count != len(ids) else 0
    return chosen


@inlined
def _count_up_to(keys: Array, tiles: int, bar: float) -> tuple[int, float, float]:
    """How many keys are at most the bar, the greatest of those, and the least of the others."""
    count, below, above = 0, float64_tile(-np.inf), float64_tile(np.inf)
    for tile in range(tiles):
        values = load(keys, tile, 0)
        count += ones_in(lane_bits(values <= bar)[0])
        below = where(values <= bar, maximum(values, below), below)
        above = where(values <= bar, above, minimum(values, above))
    return count, greatest(below), least(above)


@inlined
def _middle(low: float, high: float) -> float:
    """A number with as many float64 values on either side, so that 64 halvings suit any distribution."""
    if low < 0 < high:
        return 0.0
    bits = np.float64(abs(low)).view(np.int64) // 2 + np.float64(abs(high)).view(np.int64) // 2
    return math.copysign(np.int64(bits).view(np.float64), low if low < 0 else 1.0)


@inlined
def _find_cut(keys: Array, count: int, half: int) -> tuple[float, int]:
    """The greatest of the ``half`` least keys, and how many of its ties are among those.

    Counting takes a fraction of a cycle a key, so a few counts at interpolated bars beat any quickselect.
    """
    tiles = (count + TILE - 1) // TILE
    low, high = _count_up_to(keys, tiles, -np.inf)[2], _count_up_to(keys, tiles, _LARGEST)[1]
    before, through, stalls = 0, count, 0  # the keys below ``low``, and those at most ``high``
    while low < high:
        share = (half - before) / (through - before)
        bar = _middle(low, high) if stalls % 3 == 2 else low * (1 - share) + high * share
        found, below, above = _count_up_to(keys, tiles, bar if low <= bar < high else low)
        stalls += 2 * (through - found if found < half else found - before) > through - before
        if found == half:
            return below, count
        if found < half:
            low, before = above, found
        else:
            high, through = below, found
    return low, half - before


@inlined
def _divide(ids: Array, keys: Array, cut: float, ties: int, spare: Array) -> None:
    """Move to the front the ids with keys below the cut, and so many at it. Each side keeps its order."""
    left = np.uint64(0)
    for start in range(0, len(ids), TILE):
        values = load(keys, start // TILE, 0)
        goes_left, tied = lane_bits(values < cut)[0], lane_bits(values == cut)[0]
        while tied and ties:
            goes_left, tied, ties = goes_left | tied & -tied, tied & (tied - 1), ties - 1
        for at in range(np.uint64(start), np.uint64(min(start + TILE, len(ids)))):
            ids[left] = spare[at - left] = ids[at]
            left, goes_left = left + np.uint64(goes_left & 1), goes_left >> 1
    moved = ids[np.int64(left) :]
    for at in range(len(moved)):
        moved[at] = spare[at]


@kernel
def _split_levels(
    points: Array,
    importance: Array,
    ids: Array,
    root: int,
    length: int,
    levels: int,
    splits: Splits,
    keys: Array,
    spare: Array,
) -> None:
    """Split so many levels of the subtree of these ids, whose root has room for ``length``."""
    for level in range(levels):
        run = length >> level
        for start in range(0, len(ids) - run // 2, run):
            own, node = ids[start : start + run], (root << level) + start // run
            column = np.uint64(_widest_column(points, own, importance))
            for at in range(len(own)):
                value = np.float64(points[np.uint32(own[at]), column])
                keys[at] = value if value < _LARGEST else _LARGEST  # gaps go last
            for at in range(len(own), (len(own) + TILE - 1) // TILE * TILE):
                keys[at] = np.inf
            cut, ties = _find_cut(keys, len(own), run // 2)
            splits.columns[node], splits.cuts[node] = column, cut
            _divide(own, keys, cut, ties, spare)


class Subtree(NamedTuple):
    first_leaf: int
    rows: Array
    order: Array  # positions among those rows, leaf by leaf
    ids: Array  # in that order


class KdOrder(NamedTuple):
    ids: Array  # int32, leaf by leaf
    splits: Splits


def balanced_order(
    points: Array,
    ids: Array,
    importance: Array,
    job: Job,
    use: Callable[[Subtree], object] | None = None,
    leaf: int = TILE,
) -> KdOrder:
    """Order these rows into leaves. ``importance`` is what a step along each column adds to the distance.

    ``use`` is called with each finished subtree, on the thread that still has its rows in cache.
    """
    ids, importance = ids.astype(np.int32), as_plain_float64(importance)
    levels = max(0, (len(ids) - 1) // leaf).bit_length()
    splits = Splits(np.zeros(2**levels, np.uint32), np.full(2**levels, np.inf))

    def split(rows: Array, own: Array, level: int, start: int, count: int) -> None:
        length, scratch = leaf << (levels - level), (np.empty(len(own) + TILE), np.empty(len(own), np.int32))
        _split_levels(rows, importance, own, 2**level + start // length, length, count, splits, *scratch)

    def split_once(level: int, part: slice) -> None:
        split(points, ids[part], level, part.start, 1)

    def finish(level: int, part: slice) -> None:
        rows, order = points, ids[part]
        if points.size > _TASK_VALUES:
            rows, order = rows_at(points, order), np.arange(len(order), dtype=np.int32)
        split(rows, order, level, part.start, levels - level)
        if rows is not points:
            ids[part] = ids[part].take(order)
        if use:
            use(Subtree(part.start // leaf, rows, order, ids[part]))

    task_rows = max(
        leaf, min(_TASK_VALUES // points.shape[1], max(_LEAST_TASK_ROWS, len(ids) // job.threads))
    )
    for level in range(levels + 1):
        length = leaf << (levels - level)
        job.run_slices(partial(finish if length <= task_rows else split_once, level), len(ids), length)
        if length <= task_rows:
            break
    return KdOrder(ids, splits)
