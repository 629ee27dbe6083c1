"""Ordering pairs of a key and an id. A key is a distance's bits, which order as the distances do.

Distances fall at random, so a branch on one would be mispredicted half of the time. Here long lists are
partitioned without a branch, and short ones sorted by counting, in vector lanes, the pairs before each.
"""

from typing import Final

import numpy as np

from nearkin.compiled.decorators import inlined, kernel, outlined
from nearkin.compiled.processor import PATH
from nearkin.compiled.ranks import rank
from nearkin.compiled.tiles import Array

#: A list of at most this length is always sorted whole. Counting takes time as the square of the length.
SHORT: Final = 256 if PATH.lanes == 16 else 128

#: The int64 values of the ``scratch`` that these functions take.
SCRATCH: Final = 3 * SHORT + 2 * 64

_SCRAMBLE = 0x2545F4914F6CDD1D


@inlined
def precedes(key: int, row: int, other_key: int, other_row: int) -> bool:
    """Order by key, then id: the lower id takes one off its key."""
    return key - (row < other_row) < other_key


@inlined
def _sort_short(keys: Array, ids: Array, scratch: Array) -> None:
    """Rank the pairs by distinct 32-bit codes, then put right the few that were too close for those."""
    count, words = np.uint64(len(keys)), scratch[2 * SHORT : 3 * SHORT].view(np.int32)
    old_keys, old_ids, codes, ranks = scratch[:SHORT], scratch[SHORT:], words[:SHORT], words[SHORT:]
    for at in range(count):
        old_keys[at], old_ids[at], codes[at] = keys[at], ids[at], keys[at] >> 32 & -SHORT | np.int64(at)
    rank(codes, len(keys), ranks)
    for at in range(count):
        keys[np.uint32(ranks[at])], ids[np.uint32(ranks[at])] = old_keys[at], old_ids[at]
    for place in range(1, len(keys)):
        key, row = keys[place], ids[place]
        if precedes(key, row, keys[place - 1], ids[place - 1]):
            while place and precedes(key, row, keys[place - 1], ids[place - 1]):
                keys[place], ids[place] = keys[place - 1], ids[place - 1]
                place -= 1
            keys[place], ids[place] = key, row


@inlined
def _partition(keys: Array, ids: Array, low: int, high: int) -> int:
    """Put a pivot in its place among ``low:high``, with the lesser pairs before it."""
    last = high - 1
    # A scrambled choice of pivot, so that no order of arrival is a bad one.
    pivot = low + (
        (((keys[low] ^ keys[last] ^ ids[last]) + high) * _SCRAMBLE >> 32 & 0x7FFFFFFF) * (high - low) >> 31
    )
    pivot_key, pivot_id = keys[pivot], ids[pivot]
    keys[pivot], ids[pivot] = keys[last], ids[last]
    place = low
    for at in range(low, last):  # every step swaps
        key, row = keys[at], ids[at]
        keys[at], ids[at] = keys[place], ids[place]
        keys[place], ids[place] = key, row
        place += precedes(key, row, pivot_key, pivot_id)
    keys[last], ids[last] = keys[place], ids[place]
    keys[place], ids[place] = pivot_key, pivot_id
    return place


@outlined
def sort_places(keys: Array, ids: Array, count: int, first: int, stop: int, scratch: Array) -> None:
    """Quicksort so many pairs, but only as far as to settle the places ``first:stop``. No id repeats."""
    low, high, pending = 0, count, 3 * SHORT
    while True:
        if high - low > SHORT:
            pivot = _partition(keys, ids, low, high)
            left, right = (low, pivot), (pivot + 1, high)
            if pivot <= first or pivot + 1 >= stop:
                low, high = right if pivot <= first else left
                high = high if max(low, first) < min(high, stop) else low
            else:  # the longer side waits, so that at most 64 ever do
                (low, high), longer = (left, right) if 2 * pivot < low + high else (right, left)
                scratch[pending], scratch[pending + 1] = longer
                pending += 2
            continue
        _sort_short(keys[low:high], ids[low:high], scratch)
        if pending == 3 * SHORT:
            return
        pending -= 2
        low, high = scratch[pending], scratch[pending + 1]


@kernel
def sort_lists(keys: Array, ids: Array, starts: Array, scratch: Array) -> None:
    """Sort each list ``starts[i]:starts[i + 1]``."""
    for at in range(len(starts) - 1):
        count = starts[at + 1] - starts[at]
        sort_places(keys[starts[at] :], ids[starts[at] :], count, 0, count, scratch)


@kernel
def merge_lists(keys: Array, ids: Array, more_keys: Array, more_ids: Array) -> None:
    """Keep in each sorted line the best of it and of another, whose pairs are new to it."""
    for line in range(len(keys)):
        kept, taken = keys.shape[1], 0
        while taken < min(keys.shape[1], more_keys.shape[1]) and precedes(
            more_keys[line, taken], more_ids[line, taken], keys[line, kept - 1], ids[line, kept - 1]
        ):
            kept, taken = kept - 1, taken + 1
        while taken:
            place, key, row = kept + taken - 1, more_keys[line, taken - 1], more_ids[line, taken - 1]
            if kept and precedes(key, row, keys[line, kept - 1], ids[line, kept - 1]):
                kept -= 1
                keys[line, place], ids[line, place] = keys[line, kept], ids[line, kept]
            else:
                taken -= 1
                keys[line, place], ids[line, place] = key, row
