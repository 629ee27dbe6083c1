"""The search by box. Nothing that is found narrows it, so a block of boxes goes down a level at a time."""

from typing import NamedTuple

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array, as_plain_float64, first_lane, lane_bits, load
from nearkin.search.stores import Listing, Relation, Request
from nearkin.search.trees.id_sort import TALLY_ROOM, sort_ids
from nearkin.search.trees.kdb.pages import SLOTS
from nearkin.search.trees.kdb.visits import Batch, Pages, Room, Visits, unpack_children, unpack_points
from nearkin.search.trees.windows import RELATIONS, lanes_in_box, lanes_to_visit, require_room

_BLOCK = 2**13
_IDS_PER_SORT = 2**16


class _Boxes(NamedTuple):
    lows: Array
    highs: Array
    relation: int
    allowed: Array


@kernel
def _list_children(batch: Batch, boxes: _Boxes, room: Room, listed: Visits) -> int:
    count = 0
    for at in range(len(batch.slots)):
        used, _ = unpack_children(batch.pages[batch.slots[at]], room)
        for box in batch.queries[batch.starts[at] : batch.starts[at + 1]]:
            low, high = boxes.lows[box], boxes.highs[box]
            for tile in range(len(room.boxes)):
                lanes = lanes_to_visit(room.boxes, tile, low, high, boxes.relation) & used >> tile * TILE
                while lanes:
                    listed.queries[count], listed.numbers[count] = box, room.children[tile, first_lane(lanes)]
                    lanes, count = lanes & (lanes - 1), count + 1
    return count


class _Finds(NamedTuple):
    """The ids that some visits found, one visit after another."""

    boxes: Array
    counts: Array
    ids: Array


@kernel
def _list_points(batch: Batch, boxes: _Boxes, room: Room, counts: Array, ids: Array) -> int:
    count = 0
    for at in range(len(batch.slots)):
        unpack_points(batch.pages[batch.slots[at]], room)
        for visit in range(batch.starts[at], batch.starts[at + 1]):
            low, high, before = boxes.lows[batch.queries[visit]], boxes.highs[batch.queries[visit]], count
            for tile in range(len(room.leaves)):
                lanes = lanes_in_box(room.leaves, tile, low, high, boxes.relation)
                lanes &= lane_bits(load(room.rows, tile, 0) >= 0)[0]
                while lanes:
                    row, lanes = room.rows[tile, np.uint64(first_lane(lanes))], lanes & (lanes - 1)
                    ids[np.uint64(count)] = row
                    count += not len(boxes.allowed) or boxes.allowed[row]
            counts[visit] = count - before
    return count


@kernel
def _deal(finds: _Finds, places: Array, ids: Array) -> None:
    """Move each visit's ids to the next places of its box."""
    taken = 0
    for visit in range(len(finds.boxes)):
        box, count = finds.boxes[visit], finds.counts[visit]
        source, target = finds.ids[taken:], ids[places[box] :]
        for at in range(count):
            target[at] = source[at]
        places[box], taken = places[box] + count, taken + count


@kernel
def _sort_lists(ids: Array, starts: Array, scratch: Array) -> None:
    tallies, copy = scratch[:TALLY_ROOM], scratch[TALLY_ROOM:]
    for box in range(len(starts) - 1):
        own = ids[starts[box] : starts[box + 1]]
        for at in range(len(own)):
            copy[at] = own[at]
        sort_ids(copy[: len(own)], own, tallies)


class _Lister:
    """The finds of all the boxes, a page at a time."""

    def __init__(self, pages: Pages, boxes: _Boxes, job: Job) -> None:
        self._pages, self._boxes, self._job, self._shape = pages, boxes, job, pages.snapshot.shape
        self._parts: list[_Finds] = []
        self._listed = 0
        self._id_type = np.uint32 if pages.snapshot.head.issued <= 2**32 else np.int64  # the parts are large

    def visit(self, visits: Visits) -> None:
        if len(visits.numbers) and not visits.level:
            self._job.run(self._visit_points, list(self._pages.divide(visits, self._job.threads)))
            return
        for lot in self._pages.divide(visits):
            listed = Visits.empty(SLOTS * len(lot.queries))
            count = _list_children(self._pages.fetch(lot), self._boxes, Room.allocate(self._shape), listed)
            self.visit(listed.take(slice(count)))

    def _visit_points(self, lot: Visits) -> None:
        counts, ids = np.empty_like(lot.queries), np.empty(self._shape.places * len(lot.queries), np.int64)
        count = _list_points(self._pages.fetch(lot), self._boxes, Room.allocate(self._shape), counts, ids)
        self._parts.append(_Finds(lot.queries, counts, ids[:count].astype(self._id_type)))
        self._listed += count
        require_room(count, self._listed)

    def listing(self) -> Listing:
        starts = np.zeros(len(self._boxes.lows) + 1, np.int64)
        for part in self._parts:
            np.add.at(starts[1:], part.boxes, part.counts)
        starts = starts.cumsum()
        places, ids = starts.copy(), np.empty(starts[-1], np.int64)
        while self._parts:
            _deal(self._parts.pop(), places, ids)

        def sort(part: slice) -> None:
            own = starts[part.start : part.stop + 1]
            _sort_lists(ids, own, np.empty(TALLY_ROOM + np.diff(own).max(), np.int64))

        self._job.run_slices(sort, len(starts) - 1, 1 + _IDS_PER_SORT * len(starts) // (1 + len(ids)))
        return Listing(starts, ids)


def find_in_boxes(pages: Pages, lows: Array, highs: Array, relation: Relation, request: Request) -> Listing:
    boxes = _Boxes(
        as_plain_float64(lows), as_plain_float64(highs), RELATIONS.index(relation), request.allowed
    )
    lister = _Lister(pages, boxes, request.job)
    order = pages.homes(boxes.lows).argsort() if len(lows) > _BLOCK else np.arange(len(lows))
    for start in range(0, len(order), _BLOCK):
        lister.visit(pages.to_root(block := order[start : start + _BLOCK]))
        if request.progress:
            request.progress(len(block))
    return lister.listing()
