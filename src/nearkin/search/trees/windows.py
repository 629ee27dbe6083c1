"""Find the rows that meet a box, lie within it or contain it, in any tree."""

import threading
from typing import Final, NamedTuple, get_args

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.memory import require_memory
from nearkin.compiled.processor import TILE
from nearkin.compiled.tiles import Array, as_plain_float64, first_lane, lane_bits, load
from nearkin.search.copies import NO_COPIES
from nearkin.search.routes import CYCLES_PER_CALL
from nearkin.search.stores import Listing, Relation, Request
from nearkin.search.trees.nodes import Tree

#: In kernels, a relation is its position here.
RELATIONS: Final[tuple[Relation, ...]] = get_args(Relation)
INTERSECTS, WITHIN, CONTAINS = map(RELATIONS.index, ("intersects", "within", "contains"))

_EVERY_LANE = -1 if TILE == 64 else (1 << TILE) - 1

# A find is its box's place in the call, then its id. So one sort orders the finds of many boxes.
_ID_BITS = 48
_LARGEST_BLOCK = 2048
_SMALLEST_SHARE = 64  # waking a thread for fewer boxes takes longer than they do
_FIRST_ROOM = 2**13  # finds that are sorted within the first-level cache
_CYCLES_PER_VALUE = 2  # of a tile that comes from memory


@inlined
def lanes_in_box(tiles: Array, tile: int, low: Array, high: Array, relation: int) -> int:
    """A bit for each point or box of a tile that stands in this relation to a box. Spare lanes may pass."""
    columns = len(low)
    to_high = tiles.shape[1] - columns  # a point is both of its own corners
    # Each relation says that one corner of the row is at most a ceiling, and the other at least a floor.
    capped, floored = (to_high, 0) if relation == WITHIN else (0, to_high)
    floors, ceilings = (high, low) if relation == CONTAINS else (low, high)
    lanes = _EVERY_LANE
    for column in range(columns):
        floor, ceiling = floors[column], ceilings[column]
        if floor > -np.inf or ceiling < np.inf:  # or else even a gap passes
            is_under = load(tiles, tile, capped + column) <= ceiling
            lanes &= lane_bits(is_under & (load(tiles, tile, floored + column) >= floor))[0]
            if not lanes:
                break
    return lanes


@inlined
def lanes_to_visit(boxes: Array, node: int, low: Array, high: Array, relation: int) -> int:
    """A bit for each child of a node that may hold such a row. Spare lanes may pass."""
    return lanes_in_box(boxes, node, low, high, INTERSECTS if relation == WITHIN else relation)


class _Wanted(NamedTuple):
    relation: int
    allowed: Array
    following: Array


@inlined
def _list_rows(rows: Array, lanes: int, wanted: _Wanted, tag: int, finds: Array, found: int) -> int:
    """Add some rows of a leaf, and their copies, to the finds. Those beyond the room are only counted."""
    while lanes:
        row = rows[first_lane(lanes)]
        lanes &= lanes - 1
        while row >= 0:
            if not len(wanted.allowed) or wanted.allowed[row]:
                if found < len(finds):
                    finds[found] = tag | row
                found += 1
            row = wanted.following[row] if len(wanted.following) else -1
    return found


@kernel
def _walk_boxes(
    tree: Tree, lows: Array, highs: Array, wanted: _Wanted, path: Array, finds: Array, counts: Array
) -> tuple[int, int]:
    """Answer the first boxes, until room or time runs out. Returns the boxes done, and their finds.

    The count of a box that did not fit is written too. ``path`` holds each level's node and lanes to visit.
    """
    found, tiles_left = 0, int(CYCLES_PER_CALL / (_CYCLES_PER_VALUE * tree.boxes[0].size)) + 1
    for box in range(len(lows)):
        low, high, before = lows[box], highs[box], found
        level, node = 0, tree.root
        lanes = lanes_to_visit(tree.boxes, node, low, high, wanted.relation)
        while lanes or level:
            if not lanes:
                level -= 1
                node, lanes = path[level, 0], path[level, 1]
                continue
            child = tree.children[node, first_lane(lanes)]
            lanes &= lanes - 1
            if child < 0:
                continue
            tiles_left -= 1
            if level + 1 == tree.height:
                passed = lanes_in_box(tree.leaves, child, low, high, wanted.relation)
                found = _list_rows(tree.rows[child], passed, wanted, box << _ID_BITS, finds, found)
            else:
                path[level, 0], path[level, 1] = node, lanes
                level, node = level + 1, child
                lanes = lanes_to_visit(tree.boxes, node, low, high, wanted.relation)
        counts[box] = found - before
        if found > len(finds):
            return box, before
        if tiles_left <= 0:
            return box + 1, found
    return len(lows), found


def find_in_boxes(
    tree: Tree, lows: Array, highs: Array, relation: Relation, request: Request, following: Array = NO_COPIES
) -> Listing:
    """The ids of the rows in this relation to each box. Each row found brings its ``following`` copies."""
    lows, highs = as_plain_float64(lows), as_plain_float64(highs)
    wanted = _Wanted(RELATIONS.index(relation), request.allowed, following)
    starts = np.zeros(len(lows) + 1, np.int64)
    parts: dict[int, Array] = {}  # by first box
    listed, reporting = 0, threading.Lock()

    def answer(block: slice) -> None:
        nonlocal listed
        first, stop, _ = block.indices(len(lows))
        path, finds = np.empty((tree.height, 2), np.int64), np.empty(_FIRST_ROOM, np.int64)
        while first < stop:
            request.job.checkpoint()
            counts = starts[first + 1 :]
            done, found = _walk_boxes(tree, lows[first:stop], highs[first:stop], wanted, path, finds, counts)
            finds[:found].sort()
            parts[first] = finds[:found] & (1 << _ID_BITS) - 1
            first += done
            with reporting:
                listed += found
                _require_room(found, listed)
                if request.progress and done:
                    request.progress(done)
            # The box that did not fit is walked again. With room for a few like it, that seldom happens.
            if first < stop and 2 * counts[done] > len(finds):
                finds = np.empty(counts[done] * min(4, stop - first), np.int64)

    share = -(-len(lows) // request.job.threads)
    request.job.run_slices(answer, len(lows), min(max(share, _SMALLEST_SHARE), _LARGEST_BLOCK))
    ids = np.concatenate([parts[first] for first in sorted(parts)]) if parts else np.empty(0, np.int64)
    return Listing(starts.cumsum(), ids)


def _require_room(added: int, listed: int) -> None:
    """Joining the parts takes as much again. Free memory is looked up only once in a million finds."""
    if listed >> 20 != (listed - added) >> 20:
        require_memory(8 * listed, "Listing the rows in these boxes", "Ask for fewer boxes at a time.")
