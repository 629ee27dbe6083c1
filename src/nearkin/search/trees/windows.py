"""Find the rows that meet a box, lie within it or contain it, in any tree."""

import threading
from collections.abc import Iterator
from typing import Final, NamedTuple, get_args

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.memory import require_room_to_grow
from nearkin.compiled.processor import TILE
from nearkin.compiled.rows import fetch_soon
from nearkin.compiled.strips import prefetch
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import CACHE_LINE, Array, as_plain_float64, first_lane, lane_bits, load
from nearkin.compiled.vectors import ones_in
from nearkin.search.copies import NO_COPIES
from nearkin.search.stores import Listing, Relation, Request
from nearkin.search.trees.id_sort import TALLY_ROOM, sort_ids
from nearkin.search.trees.nodes import Tree

#: In kernels, a relation is its position here.
RELATIONS: Final[tuple[Relation, ...]] = get_args(Relation)
INTERSECTS, WITHIN, CONTAINS = map(RELATIONS.index, ("intersects", "within", "contains"))

_EVERY_LANE = -1 if TILE == 64 else (1 << TILE) - 1

_LARGEST_BLOCK = 4096
_SMALLEST_SHARE = 128  # waking a thread for fewer boxes takes longer than they do
_FIRST_ROOM = 2**16  # ids
_VALUES_PER_CALL = 2**22  # of the tiles that are tested
_CACHED_BYTES = 2**20
_LEAVES_AHEAD = 3
_MOST_FETCHED = 4 * TILE * 8  # bytes of a leaf, since its first columns may settle the test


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


class _Windows(NamedTuple):
    lows: Array
    highs: Array
    relation: int
    allowed: Array
    following: Array


class _Visits(NamedTuple):
    """The i-th box must look in ``leaves[starts[i]:starts[i + 1]]``."""

    starts: Array
    leaves: Array


@kernel
def _plan_visits(tree: Tree, windows: _Windows, path: Array, visits: _Visits, most_tiles: int) -> int:
    """Returns how many of the first boxes were planned. ``path`` holds each level's node and lanes left."""
    planned = nodes = visits.starts[0] = 0
    for box in range(len(windows.lows)):
        low, high = windows.lows[box], windows.highs[box]
        level, node = 0, tree.root
        lanes = lanes_to_visit(tree.boxes, node, low, high, windows.relation)
        while lanes or level:
            if not lanes:
                level -= 1
                node, lanes = path[level, 0], path[level, 1]
                continue
            child = tree.children[node, first_lane(lanes)]
            lanes &= lanes - 1
            if level + 1 == tree.height:
                visits.leaves[planned] = child
                planned += child >= 0
            elif child >= 0:
                path[level, 0], path[level, 1] = node, lanes
                level, node, nodes = level + 1, child, nodes + 1
                lanes = lanes_to_visit(tree.boxes, node, low, high, windows.relation)
        visits.starts[box + 1] = planned
        if planned + nodes >= most_tiles:
            break
    return box + 1


@inlined
def _add_rows(rows: Array, lanes: int, windows: _Windows, finds: Array, found: int) -> int:
    """Add some rows of a leaf, and their copies, to the finds. Those beyond the room are only counted."""
    if not len(windows.allowed) + len(windows.following) and found + TILE <= len(finds):
        lanes &= lane_bits(load(rows, 0, 0) >= 0)[0]
        count, room = ones_in(lanes), finds[found:]
        for at in range(count):
            room[at], lanes = rows[np.uint64(first_lane(lanes))], lanes & lanes - 1
        return int(found + count)
    while lanes:
        row = rows[first_lane(lanes)]
        lanes &= lanes - 1
        while row >= 0:
            if not len(windows.allowed) or windows.allowed[row]:
                finds[min(found, len(finds) - 1)] = row
                found += 1
            row = windows.following[row] if len(windows.following) else -1
    return found


@kernel
def _list_rows(
    tree: Tree, windows: _Windows, visits: _Visits, scratch: Array, ids: Array, counts: Array
) -> tuple[int, int]:
    """Returns how many of the first boxes had room, and their ids. The next one's count is written too."""
    tallies, finds, listed = scratch[:TALLY_ROOM], scratch[TALLY_ROOM:], 0
    for box in range(len(visits.starts) - 1):
        low, high, found = windows.lows[box], windows.highs[box], 0
        for visit in range(visits.starts[box], visits.starts[box + 1]):
            # Waiting for leaves would take most of the time. This is why the visits are planned first.
            coming = visits.leaves[min(visit + _LEAVES_AHEAD, visits.starts[-1] - 1)]
            for offset in range(0, min(tree.leaves[coming].nbytes, _MOST_FETCHED), CACHE_LINE):
                prefetch(tree.leaves[coming], offset)
            fetch_soon(tree.rows[coming])
            leaf = visits.leaves[visit]
            lanes = lanes_in_box(tree.leaves, leaf, low, high, windows.relation)
            found = _add_rows(tree.rows[leaf], lanes, windows, finds, found)
        counts[box] = found
        if listed + found > len(ids):
            return box, listed
        sort_ids(finds[:found], ids[listed:], tallies)
        listed += found
    return len(visits.starts) - 1, listed


def _parts(tree: Tree, windows: _Windows, job: Job) -> Iterator[tuple[Array, Array]]:
    """The counts and the ids of a few boxes at a time."""
    counts = np.empty(len(windows.lows), np.int64)
    most_tiles = 1 + _VALUES_PER_CALL // tree.boxes[0].size
    path, room = np.empty((tree.height, 2), np.int64), _FIRST_ROOM
    starts, leaves = np.empty(len(counts) + 1, np.int64), np.empty(most_tiles + len(tree.leaves), np.int64)
    visits = _Visits(starts[:1], leaves)
    while len(counts):
        job.checkpoint()
        if len(visits.starts) == 1:
            planned = _plan_visits(tree, windows, path, _Visits(starts, leaves), most_tiles)
            visits = _Visits(starts[: planned + 1], leaves)
        scratch, ids = np.empty(TALLY_ROOM + room + TILE, np.int64), np.empty(room, np.int64)
        done, listed = _list_rows(tree, windows, visits, scratch, ids, counts)
        if done:
            yield counts[:done], ids[:listed].copy()
        windows = windows._replace(lows=windows.lows[done:], highs=windows.highs[done:])
        visits, counts = _Visits(visits.starts[done:], leaves), counts[done:]
        if len(visits.starts) > 1:  # The next box is listed again. With room for a few like it, that is rare.
            room = max(room, counts[0] * min(4, len(counts)))


@kernel
def _find_homes(tree: Tree, lows: Array, highs: Array, homes: Array) -> None:
    """For each box, the first node above the leaves that it meets, as far as one descent can tell."""
    for box in range(len(homes)):
        node = tree.root
        for _ in range(tree.height - 1):
            lanes = lanes_in_box(tree.boxes, node, lows[box], highs[box], INTERSECTS)
            child = tree.children[node, first_lane(lanes)] if lanes else -1
            if child < 0:
                break
            node = child
        homes[box] = node


def _visiting_order(tree: Tree, lows: Array, highs: Array, job: Job) -> Array:
    """Boxes that share leaves come together, if the leaves would otherwise leave the cache between them."""
    if tree.leaves.nbytes <= _CACHED_BYTES or 2 * len(lows) < len(tree.leaves):
        return np.arange(len(lows))
    homes = np.empty(len(lows), np.uint16)  # for a radix sort. Wrapping around does little harm
    step = 1 + _VALUES_PER_CALL // tree.boxes[0].size
    job.run_slices(lambda part: _find_homes(tree, lows[part], highs[part], homes[part]), len(lows), step)
    return homes.argsort(kind="stable")


@kernel
def _put_in_place(boxes: Array, part: Array, starts: Array, ids: Array) -> None:
    taken = 0
    for box in boxes:
        own, source = ids[starts[box] : starts[box + 1]], part[taken:]
        for at in range(len(own)):
            own[at] = source[at]
        taken += len(own)


def find_in_boxes(
    tree: Tree, lows: Array, highs: Array, relation: Relation, request: Request, following: Array = NO_COPIES
) -> Listing:
    """The ids of the rows in this relation to each box. Each row found brings its ``following`` copies."""
    lows, highs, job = as_plain_float64(lows), as_plain_float64(highs), request.job
    order, starts = _visiting_order(tree, lows, highs, job), np.zeros(len(lows) + 1, np.int64)
    parts: list[tuple[Array, Array]] = []  # some boxes, and their ids
    listed, reporting = 0, threading.Lock()

    def answer(block: slice) -> None:
        nonlocal listed
        boxes = order[block]
        corners = lows.take(boxes, axis=0), highs.take(boxes, axis=0)
        windows = _Windows(*corners, RELATIONS.index(relation), request.allowed, following)
        for counts, ids in _parts(tree, windows, job):
            done, boxes = boxes[: len(counts)], boxes[len(counts) :]
            starts[1:][done] = counts
            with reporting:
                parts.append((done, ids))
                listed += len(ids)
                require_room(len(ids), listed)
                if request.progress:
                    request.progress(len(done))

    share = -(-len(lows) // job.threads)
    job.run_slices(answer, len(lows), min(max(share, _SMALLEST_SHARE), _LARGEST_BLOCK))
    listing = Listing(starts.cumsum(), np.empty(listed, np.int64))
    (job if listed > _FIRST_ROOM else Job(1)).run(lambda part: _put_in_place(*part, *listing), parts)
    return listing


def require_room(added: int, listed: int) -> None:
    """Joining the parts takes as much again."""
    require_room_to_grow(
        added, listed, 8, "Listing the rows in these boxes", "Ask for fewer boxes at a time."
    )
