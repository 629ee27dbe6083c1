"""Sort the distinct ids that one query found. Most lists are short, so comparison sorts lose to branches."""

from typing import Final

import numpy as np

from nearkin.compiled.decorators import inlined
from nearkin.compiled.processor import TILE
from nearkin.compiled.ranks import SHORT, count_lanes, short_list
from nearkin.compiled.tiles import Array, int64_tile, load_at, store
from nearkin.compiled.vectors import where

_MOST_RANKED = 64  # a multiple of every TILE
_DIGIT_BITS = 8

#: The words that the tallies take. The list to be sorted must be followed by TILE more.
TALLY_ROOM: Final = 1 << _DIGIT_BITS


@inlined
def sort_ids(ids: Array, count: int, out: Array, tallies: Array) -> None:
    """Write the first ``count`` ids to ``out`` in rising order. ``ids`` is spoilt."""
    if count <= SHORT:
        keys = short_list(ids, 0, count)
        for at in range(count):
            out[count_lanes(keys < ids[at])] = ids[at]
    elif count <= _MOST_RANKED:
        for start in range(0, count, TILE):
            tile, ranks = load_at(ids, start), int64_tile(0)
            for at in range(count):
                ranks = where(tile > ids[at], ranks + 1, ranks)
            store(tallies, 0, 0, ranks)
            for at in range(start, min(count, start + TILE)):
                out[tallies[at - start]] = ids[at]
    else:
        _radix_sort(ids, count, out, tallies)


@inlined
def _radix_sort(ids: Array, count: int, out: Array, tallies: Array) -> None:
    differing, shift, passes = 0, 0, 0
    for at in range(count):
        differing |= ids[at] ^ ids[0]
    while differing >> shift or passes % 2 == 0:  # the last pass must end in ``out``
        source, target = (out, ids) if passes % 2 else (ids, out)
        if differing >> shift:
            _sort_by_digit(source[:count], shift, target, tallies)
        else:
            for at in range(count):
                target[at] = source[at]
        shift, passes = shift + _DIGIT_BITS, passes + 1


@inlined
def _sort_by_digit(ids: Array, shift: int, out: Array, tallies: Array) -> None:
    for digit in range(TALLY_ROOM):
        tallies[digit] = 0
    for at in range(len(ids)):
        tallies[ids[at] >> shift & TALLY_ROOM - 1] += 1
    before = 0
    for digit in range(TALLY_ROOM):
        tallies[digit], before = before, before + tallies[digit]
    for at in range(len(ids)):
        digit = ids[at] >> shift & TALLY_ROOM - 1
        place = tallies[digit]
        out[np.uint64(place)], tallies[digit] = ids[at], place + 1
