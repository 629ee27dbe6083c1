"""The k-d tree over rows that never change. `segments` keeps a few of them, so that rows can come and go."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from nearkin.compiled.processor import TILE
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.search.stores import require_rule
from nearkin.search.trees.kd_order import Splits, balanced_order
from nearkin.search.trees.nodes import PointLeaves, Tree, stack_nodes


class Region(NamedTuple):
    """A node of the binary tree, and the part of space that it stands for."""

    level: int
    leaves: range
    low: Array
    high: Array
    column: int | None  # along which it is split, unless it is a leaf
    cut: float


class KdTree(NamedTuple):
    """The splits decide which rows share a leaf. A walk tests the tight boxes of TILE subtrees at once."""

    tree: Tree
    splits: Splits

    @classmethod
    def build(cls, rows: Array, ids: Array, importance: Array, job: Job) -> Self:
        leaves = PointLeaves(len(ids), rows.shape[1])
        order = balanced_order(rows, ids, importance, job, lambda subtree: leaves.fill(*subtree))
        return cls(leaves.tree(), order.splits)

    def regions(self, depth: int | None = None) -> Iterator[Region]:
        """The nodes down to a depth, each before its children."""
        levels, count = self.splits.levels, len(self.tree.leaves)
        everywhere = np.full(self.tree.leaves.shape[1], np.inf)
        pending = [(0, 1, -everywhere, everywhere)]
        while pending:
            level, node, low, high = pending.pop()
            width = 2 ** (levels + 1 - node.bit_length())
            first = node * width - 2**levels
            leaves = range(first, min(first + width, count))
            if width == 1:
                yield Region(level, leaves, low, high, None, np.nan)
            elif len(leaves) <= width // 2:  # its left child is all of it
                pending.append((level, 2 * node, low, high))
            else:
                column, cut = int(self.splits.columns[node]), float(self.splits.cuts[node])
                yield Region(level, leaves, low, high, column, cut)
                if depth is None or level < depth:
                    is_cut = np.arange(len(low)) == column
                    pending.append((level + 1, 2 * node + 1, np.where(is_cut, cut, low), high))
                    pending.append((level + 1, 2 * node, low, np.where(is_cut, cut, high)))

    def describe(self, names: list[str], depth: int) -> list[str]:
        lines = []
        for level, leaves, _, _, column, cut in self.regions(depth):
            rows = int(np.count_nonzero(self.tree.rows[leaves.start : leaves.stop] >= 0))
            split = "" if column is None else f", split at {names[column]} = {cut:.6g}"
            lines.append(f"{'  ' * level}{rows:,} distinct row{'s' * (rows != 1)}{split}")
        return lines

    def check(self, rows: Array, ids: Array) -> None:
        """Raise AssertionError unless it is a sound tree of the rows with these ids."""
        (numbers, spare), columns = np.split(self.tree.rows.ravel(), [len(ids)]), rows.shape[1]
        is_whole = np.array_equal(np.sort(numbers), ids) and (spare < 0).all()
        require_rule(is_whole, "the leaves hold each row once, and all but the last are full")
        points = self.tree.leaves.transpose(0, 2, 1).reshape(-1, columns)[: len(ids)]
        require_rule(np.array_equal(points, rows[numbers], equal_nan=True), "leaves hold their rows' values")
        require_rule(2**self.splits.levels < 2 * len(self.tree.leaves), "a tree is as shallow as it can be")
        places, keys = np.arange(len(ids)), np.fmin(points, np.finfo(np.float64).max)
        for level in range(self.splits.levels):
            length = TILE << (self.splits.levels - level)
            nodes = 2**level + places // length
            values, cuts = keys[places, self.splits.columns[nodes]], self.splits.cuts[nodes]
            is_placed = np.where(places % length < length // 2, values <= cuts, values >= cuts)
            require_rule(is_placed.all(), "each row lies on its side of every split above it")
        tight = stack_nodes(self.tree.leaves, self.tree.rows, columns)
        require_rule(all(map(np.array_equal, tight[:2], self.tree[:2])), "each box fits its rows tightly")
