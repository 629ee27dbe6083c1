"""A picture of two-column k-d trees, and of the leaves that a query visits."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.measures.formulas import BoundedFormula
from nearkin.search.collectors import Nearest
from nearkin.search.trees.kd_tree import KdTree
from nearkin.search.trees.walk import Trail, walk


class Drawn(NamedTuple):
    """A tree, with the chain of its rows' copies and the mask of those still held."""

    kd_tree: KdTree
    following: Array
    held: Array


def _visited_leaves(formula: BoundedFormula, trees: Sequence[Drawn], query: Array, k: int) -> list[Array]:
    """A flag for each leaf of each tree. As in a search, the limit passes from one tree to the next."""
    flags, best = [], np.full(k, np.inf)
    for (tree, _), following, held in trees:
        trail, nearest = Trail.allocate(tree, len(tree.leaves)), Nearest.empty(1, k, best[-1], held)
        walk(formula, tree, following, query, trail, nearest, (0, 1, 1), sys.maxsize)
        found = np.empty((1, k))
        Nearest.merge([nearest], np.arange(1), found, np.empty((1, k), np.int64))
        best = np.sort(np.append(best, found))[:k]
        flags.append(trail.visited)
    return flags


def _new_axes() -> Any:
    from matplotlib import pyplot

    return pyplot.subplots()[1]


def draw(
    formula: Any,
    trees: Sequence[Drawn],
    rows: Array,
    names: list[str],
    query: Array | None,
    neighbors: Array,
    ax: Any,
) -> Any:
    """``query`` is one plain row, or None, and ``neighbors`` are the positions of its nearest rows."""
    ax = ax or _new_axes()
    ax.plot(*rows.T, ".", color="0.55", markersize=3, label="rows")
    visited = None
    if query is not None:
        visited = _visited_leaves(formula, trees, query, len(neighbors))
        ax.plot(*rows[neighbors].T, "o", color="C3", markersize=4, label="neighbours", zorder=4)
        ax.plot(*query.T, "*", color="black", markersize=11, label="query", zorder=5)
    corners = np.array([ax.get_xlim(), ax.get_ylim()]).T
    for number, tree in enumerate(trees):
        for region in tree.kd_tree.regions():
            ends, colour = np.clip([region.low, region.high], *corners), f"C{number}"
            if region.column is not None:
                ends[:, region.column] = min(region.cut, corners[1, region.column])
                ax.plot(*ends.T, color=colour, linewidth=max(0.4, 2 - 0.3 * region.level), gid="split")
            elif visited is not None and visited[number][region.leaves.start]:
                ax.fill_between(ends[:, 0], *ends[:, 1], color=colour, alpha=0.2, linewidth=0, gid="visited")
    ax.set(xlim=corners[:, 0], ylim=corners[:, 1])
    ax.set_xlabel(names[0], parse_math=False)
    ax.set_ylabel(names[1], parse_math=False)
    ax.legend(loc="upper right")
    return ax
