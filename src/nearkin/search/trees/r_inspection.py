"""An R-tree level by level, in plain NumPy: its rows, its rules and its outline."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearkin.compiled.processor import TILE
from nearkin.compiled.tiles import Array
from nearkin.search.stores import require_rule
from nearkin.search.trees.nodes import Tree
from nearkin.search.trees.r_choices import LEAST_FILL

_MOST_SHOWN = 8  # children of one node


class Level(NamedTuple):
    """The tiles at one height that the root leads to, in the order of their parents' lanes."""

    height: int
    shelf: Array
    tiles: Array
    numbers: Array
    is_used: Array

    @property
    def sizes(self) -> Array:
        sizes: Array = np.count_nonzero(self.is_used, axis=1)
        return sizes

    def entries(self) -> Array:
        """The points or boxes, one in each row."""
        tiles, lanes = self.is_used.nonzero()
        entries: Array = self.shelf[self.tiles[tiles], :, lanes]
        return entries


def levels_of(tree: Tree) -> Iterator[Level]:
    """From the root down to the leaves."""
    tiles = np.array([tree.root])
    for height in range(tree.height, -1, -1):
        shelf, numbers = (tree.boxes, tree.children) if height else (tree.leaves, tree.rows)
        require_rule((tiles < len(shelf)).all(), "every child exists")
        level = Level(height, shelf, tiles, below := numbers[tiles], below >= 0)
        yield level
        tiles = below[level.is_used]


def ids_of(tree: Tree) -> Array:
    """In rising order."""
    *_, leaves = levels_of(tree)
    return np.sort(leaves.numbers[leaves.is_used])


def rows_of(tree: Tree) -> tuple[Array, Array]:
    """The ids and their rows, in no particular order."""
    *_, leaves = levels_of(tree)
    return leaves.numbers[leaves.is_used], leaves.entries()


def check_tree(tree: Tree, ids: Array) -> None:
    """Raise AssertionError unless it is a sound R-tree of just these ids, which are in rising order.

    A node among the leaves, or a leaf among the nodes, shows as a tile used twice or a box that is wrong.
    """
    columns, levels = tree.boxes.shape[1] // 2, list(levels_of(tree))
    for tiles in np.concatenate([level.tiles for level in levels[:-1]]), levels[-1].tiles:
        require_rule(len(np.unique(tiles)) == len(tiles), "each tile has one parent, at one depth")
    require_rule(levels[0].sizes >= min(tree.height, 2), "the root has two children, or one leaf")
    for above, level in zip([None, *levels], levels, strict=False):
        sizes, used, values = level.sizes, level.is_used[:, None], level.shelf[level.tiles]
        require_rule(
            (level.is_used == (np.arange(TILE) < sizes[:, None])).all(), "entries fill the first lanes"
        )
        blank = np.repeat([np.inf, -np.inf], columns)[: values.shape[1], None]
        require_rule((used | (values == blank)).all(), "spare lanes are blank")
        # Packing may leave one short tile at the end of each level.
        require_rule(
            (sizes < LEAST_FILL).sum() <= 1, f"all tiles of a level but one hold {LEAST_FILL} entries"
        )
        require_rule(sizes.all() or len(sizes) == 1, "only an empty tree has an empty tile")
        if above is not None:
            is_gap = np.isnan(values)
            lows = np.where(is_gap, -np.inf, values)[:, :columns].min(axis=2)
            highs = np.where(is_gap, np.inf, np.where(used, values, -np.inf))[:, -columns:].max(axis=2)
            require_rule(np.array_equal(above.entries(), np.hstack([lows, highs])), "every box is tight")
    least = levels[-1].numbers[levels[-1].is_used]
    for level in reversed(levels if len(least) else []):
        least = np.minimum.reduceat(least, level.sizes.cumsum() - level.sizes)
        firsts = (tree.node_firsts if level.height else tree.leaf_firsts)[level.tiles]
        require_rule((firsts <= least).all(), "no id under a tile is below its first")
    require_rule(np.array_equal(ids_of(tree), ids), "each id is in one leaf")


def describe_tree(tree: Tree, names: list[str], depth: int) -> str:
    """The count and fill of each level, and the first boxes down to a depth."""
    lines = [
        f"{'nodes' if level.height else 'leaves'}: {len(level.tiles):,}, {level.is_used.mean():.0%} full"
        for level in levels_of(tree)
    ]

    def outline(node: int, level: int) -> None:
        children, indent = tree.children[node][tree.children[node] >= 0], "  " * level
        for lane, child in enumerate(children[:_MOST_SHOWN]):
            corners = tree.boxes[node, :, lane].reshape(2, -1)
            sides = [
                f"{low:g} <= {name} <= {high:g}" for name, low, high in zip(names, *corners, strict=True)
            ]
            is_leaf = level + 1 == tree.height
            size = np.count_nonzero((tree.rows if is_leaf else tree.children)[child] >= 0)
            if size:
                lines.append(f"{indent}{', '.join(sides)}: {size} {'rows' if is_leaf else 'children'}")
            if not is_leaf and level + 1 < depth:
                outline(child, level + 1)
        if len(children) > _MOST_SHOWN:
            lines.append(f"{indent}and {len(children) - _MOST_SHOWN} more")

    if depth > 0:
        outline(tree.root, 0)
    return "\n".join(lines)
