"""The splits of a k-d tree: rows are divided along their widest column, again and again, into full tiles.

The tree is complete and needs no pointers. The root is node 1, and node i has the children 2i and 2i + 1.
At each level the nodes are runs of equal length in one array of ids, apart from a shorter last one, so one
call of NumPy's vectorised selection finds the medians of them all. Rows that tie with a median fall on
either side of it, which keeps the depth the same for any data.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array, as_plain_float64

_SAMPLE = 24  # the rows that choose a node's column
_TASK_ROWS = 2**15  # a subtree of so many is finished while it is in cache
_LEAST_TASK_ROWS = 2**12
_HOME_LEVELS = 16  # their numbers fit in 16 bits, which NumPy sorts by radix
_LEAST_QUERIES_TO_SORT = 256
_HOME_BATCH = 64


@inlined
def _key(value: float) -> float:
    return value if value == value else np.inf  # gaps go last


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
        levels = min(self.levels, _HOME_LEVELS)

        def find(part: slice) -> None:
            _find_homes(as_plain_float64(queries[part]), self.columns, self.cuts, levels, homes[part])

        if len(queries) >= _LEAST_QUERIES_TO_SORT:
            job.run_slices(find, len(queries), 2**14)
        return homes


@kernel
def _choose_keys(
    points: Array, ids: Array, length: int, importance: Array, columns: Array, keys: Array
) -> None:
    """For each run of ids, the column in which a sample spreads most, and its rows' values there."""
    for node in range(len(columns)):
        own, own_keys = ids[node * length : (node + 1) * length], keys[node * length :]
        stride, widest, chosen = max(1, len(own) // _SAMPLE), 0.0, 0
        for _ in range(2):  # the second pass is for rows that are nearly all the same
            for column in range(points.shape[1]):
                low, high = np.inf, -np.inf
                for at in range(0, len(own), stride):
                    value = np.float64(points[np.uint32(own[at]), column])
                    low, high = (value if value < low else low), (value if value > high else high)
                spread = (high - low) * importance[column]
                if spread > widest:
                    widest, chosen = spread, column
            if widest > 0:
                break
            stride = 1
        columns[node] = chosen
        for at in range(len(own)):
            own_keys[at] = _key(points[np.uint32(own[at]), chosen])


@kernel
def _divide(ids: Array, keys: Array, length: int, cuts: Array, spare: Array) -> None:
    """Move the half of each run with the lesser keys to its front. Each side keeps its order."""
    for node in range(len(cuts)):
        own, cut = ids[node * length : (node + 1) * length], cuts[node]
        own_keys, ties = keys[node * length :], length // 2
        for at in range(len(own)):
            ties -= own_keys[at] < cut
        left = right = np.uint64(0)
        for at in range(len(own)):
            row, is_tied = own[at], own_keys[at] == cut
            goes_left = (own_keys[at] < cut) | (is_tied & (ties > 0))
            own[left] = spare[right] = row
            left, right, ties = left + np.uint64(goes_left), right + np.uint64(not goes_left), ties - is_tied
        moved = own[np.int64(left) :]
        for at in range(len(moved)):
            moved[at] = spare[at]


class KdOrder(NamedTuple):
    ids: Array  # int32, leaf by leaf
    splits: Splits


def balanced_order(points: Array, ids: Array, importance: Array, job: Job, leaf_rows: int = TILE) -> KdOrder:
    """Order these rows. ``importance`` is what a step along each column adds to the distance."""
    ids, importance = ids.astype(np.int32), as_plain_float64(importance)
    levels = (max(0, len(ids) - 1) // leaf_rows).bit_length()
    splits = Splits(np.zeros(2**levels, np.uint32), np.full(2**levels, np.inf))

    def split(part_levels: range, part: slice) -> None:
        """Split the subtree of these rows, at these levels of the whole tree."""
        own = ids[part]
        (keys, selected), spare = np.empty((2, len(own))), np.empty(len(own) + 1, np.int32)
        for level in part_levels:
            length = leaf_rows << (levels - level)
            half, whole = length // 2, len(own) // length
            first = 2**level + part.start // length
            nodes = slice(first, first + whole + (len(own) % length > half))
            end = min(len(own), (nodes.stop - first) * length)
            _choose_keys(points, own, length, importance, splits.columns[nodes], keys)
            selected[:end] = keys[:end]
            selected[: whole * length].reshape(whole, length).partition(half)
            if end > whole * length:
                selected[whole * length : end].partition(half)
            splits.cuts[nodes] = selected[half:end:length]
            _divide(own, keys, length, splits.cuts[nodes], spare)

    task_rows = min(_TASK_ROWS, max(_LEAST_TASK_ROWS, len(ids) // job.threads))
    for level in range(levels):
        length = leaf_rows << (levels - level)
        steps = range(level, levels if length <= task_rows else level + 1)
        job.run_slices(partial(split, steps), len(ids), length)
        if steps.stop == levels:
            break
    return KdOrder(ids, splits)
