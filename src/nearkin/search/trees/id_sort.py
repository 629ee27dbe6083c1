"""Sort the distinct ids that one query found, with no comparison that the processor must predict."""

from typing import Final

import numpy as np

from nearkin.compiled.decorators import inlined
from nearkin.compiled.ranks import GROUP, rank
from nearkin.compiled.tiles import Array

_MOST_RANKED = 8 * GROUP
_DIGIT_BITS = 8

#: The int64 values of the ``tallies`` that these functions take.
TALLY_ROOM: Final = 1 << _DIGIT_BITS


@inlined
def sort_ids(ids: Array, out: Array, tallies: Array) -> None:
    """Write the ids to the start of ``out`` in rising order. ``ids`` is spoilt."""
    differing = 0
    for at in range(len(ids)):
        differing |= ids[at] ^ ids[0]
    if len(ids) <= _MOST_RANKED and differing < 2**31:
        _sort_by_rank(ids, out, tallies.view(np.int32))
        return
    shift = passes = 0
    while differing >> shift or passes % 2 == 0:  # a radix sort, whose last pass must end in ``out``
        source, target = (out[: len(ids)], ids) if passes % 2 else (ids, out)
        if differing >> shift:
            _sort_by_digit(source, shift, target, tallies)
        else:
            for at in range(len(ids)):
                target[at] = source[at]
        shift, passes = shift + _DIGIT_BITS, passes + 1


@inlined
def _sort_by_rank(ids: Array, out: Array, words: Array) -> None:
    """On their lower 31 bits."""
    codes, ranks = words[:_MOST_RANKED], words[_MOST_RANKED:]
    for at in range(len(ids)):
        codes[at] = ids[at] & 2**31 - 1
    rank(codes, len(ids), ranks)
    for at in range(len(ids)):
        out[np.uint32(ranks[at])] = ids[at]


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
