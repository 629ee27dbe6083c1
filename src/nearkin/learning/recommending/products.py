"""The largest entries in each row of a product of sparse matrices, which is never held whole.

Items' neighbours and users' recommendations are both such entries. A row is added up in a fixed order,
so neither blocks nor threads change a bit. All values are positive, and so their bits order as they do.
"""

from typing import NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.strips import prefetch
from nearkin.compiled.tiles import (
    CACHE_LINE,
    Array,
    aligned_zeros,
    count_tiles,
    first_lane,
    int32_tile,
    lane_bits,
    load,
    store,
)
from nearkin.compiled.vectors import maximum, ones_in
from nearkin.learning.recommending.lines import Lines
from nearkin.search.sorting import SCRATCH, sort_places

#: A row is swept whole, in vector lanes, once it has taken a step for every so many columns.
COLUMNS_PER_STEP = 64

_AHEAD = 4  # rows
_TOP = 2**31 - 1  # a total's bits are taken from this, so that the largest sorts first
_FLOOR_STEP = 2**17  # the floor is found to within 2%


class Best(NamedTuple):
    """Each row's largest entries, in falling order and then by column. Places beyond `counts` are zero."""

    counts: Array
    columns: Array
    values: Array

    @classmethod
    def empty(cls, rows: int, k: int) -> Self:
        return cls(np.zeros(rows, np.int64), np.zeros((rows, k), np.uint32), np.zeros((rows, k), np.float32))

    def take(self, rows: Array | slice) -> Self:
        return type(self)(*(field[rows] for field in self))

    def lines(self) -> Lines:
        starts = np.arange(len(self.counts)) * self.columns.shape[1]
        return Lines(starts, starts + self.counts, self.columns.ravel(), self.values.ravel())


class _Scratch(NamedTuple):
    totals: Array
    bits: Array  # the same memory as integers
    peaks: Array
    keys: Array
    columns: Array
    sorting: Array


@inlined
def _fetch_ahead(left: Lines, row: int, entry: int, right: Lines) -> None:
    """The rows of `right` are short and scattered, so the processor cannot foresee them."""
    middle = left.columns[min(entry + _AHEAD, left.ends[row] - 1)]
    start, end = right.starts[middle], right.ends[middle]
    for offset in range(4 * start, 4 * min(end, start + 128), CACHE_LINE):
        prefetch(right.columns, offset)
        prefetch(right.values, offset)


@inlined
def _add_row(left: Lines, row: int, right: Lines, totals: Array) -> int:
    """Add a row of the product to the totals. Returns the steps that it took."""
    steps = 0
    for entry in range(left.starts[row], left.ends[row]):
        middle, weight = left.columns[entry], left.values[entry]
        _fetch_ahead(left, row, entry, right)
        for at in range(np.uint64(right.starts[middle]), np.uint64(right.ends[middle])):
            totals[right.columns[at]] += weight * right.values[at]
        steps += right.ends[middle] - right.starts[middle]
    return steps


@inlined
def _floor(bits: Array, peaks: Array, k: int) -> int:
    """Bits that the k largest totals reach, and few others: if k groups peak above them, k totals do."""
    tiles, groups = len(bits) // TILE, len(peaks) // TILE
    for group in range(groups):
        peak = int32_tile(0)
        for tile in range(group, tiles, groups):
            peak = maximum(peak, load(bits, tile, 0))
        store(peaks, group, 0, peak)
    floor, step = 0, 2**30
    while step >= _FLOOR_STEP:
        above = 0
        for group in range(groups):
            above += ones_in(lane_bits(load(peaks, group, 0) >= int32_tile(floor + step))[0])
        floor += step * (above >= k)
        step >>= 1
    return max(floor, 1)


@inlined
def _sweep(scratch: _Scratch, k: int) -> int:
    """List the totals that may be among the k largest, and clear them all."""
    bits, count = scratch.bits, 0
    floor = int32_tile(_floor(bits, scratch.peaks, k))
    for tile in range(len(bits) // TILE):
        lanes = lane_bits(load(bits, tile, 0) >= floor)[0]
        while lanes:
            column = np.uint64(tile * TILE + first_lane(lanes))
            scratch.keys[count], scratch.columns[count] = (_TOP - bits[column]) << 32, column
            lanes, count = lanes & lanes - 1, count + 1
        store(bits, tile, 0, int32_tile(0))
    return count


@inlined
def _retrace(left: Lines, row: int, right: Lines, scratch: _Scratch) -> int:
    """The same for a row with few totals, which are found by the steps that made them."""
    bits, count = scratch.bits, 0
    for entry in range(left.starts[row], left.ends[row]):
        middle = left.columns[entry]
        for at in range(np.uint64(right.starts[middle]), np.uint64(right.ends[middle])):
            column = right.columns[at]
            scratch.keys[count], scratch.columns[count] = (_TOP - bits[column]) << 32, column
            count += bits[column] != 0
            bits[column] = 0
    return count


@kernel
def _find_best(left: Lines, right: Lines, barred: Lines, best: Best, rows: Array, scratch: _Scratch) -> None:
    k, found = best.columns.shape[1], best.values.view(np.int32)
    for row, out in enumerate(rows):
        steps = _add_row(left, row, right, scratch.totals)
        for entry in range(barred.starts[row], barred.ends[row]):
            scratch.bits[barred.columns[entry]] = 0
        if steps * COLUMNS_PER_STEP >= len(scratch.bits):
            count = _sweep(scratch, k)
        else:
            count = _retrace(left, row, right, scratch)
        best.counts[out] = kept = min(count, k)
        sort_places(scratch.keys, scratch.columns, count, 0, kept, scratch.sorting)
        for place in range(kept):
            best.columns[out, place] = scratch.columns[place]
            found[out, place] = _TOP - (scratch.keys[place] >> 32)


def find_best(left: Lines, right: Lines, width: int, barred: Lines, best: Best, rows: Array) -> None:
    """Fill these rows of `best` from those of `left` times `right`, leaving out the `barred` columns."""
    totals = aligned_zeros((count_tiles(width) * TILE,), np.float32)
    peaks = aligned_zeros((count_tiles(4 * best.columns.shape[1]) * TILE,), np.int32)
    keys, columns = np.empty((2, width + 1), np.int64)
    scratch = _Scratch(totals, totals.view(np.int32), peaks, keys, columns, np.empty(SCRATCH, np.int64))
    _find_best(left, right, barred, best, rows, scratch)


@kernel
def _find_terms(
    left: Lines, right: Lines, best: Best, middles: Array, scratch: tuple[Array, Array, Array]
) -> None:
    terms, places, bars = scratch  # a column's bar is the least term kept for it, or infinite
    last = terms.shape[2] - 1
    for row in range(len(left.starts)):
        for place in range(best.counts[row]):
            places[best.columns[row, place]], bars[best.columns[row, place]] = place, 0
        for entry in range(left.starts[row], left.ends[row]):
            middle, weight = left.columns[entry], left.values[entry]
            _fetch_ahead(left, row, entry, right)
            for at in range(np.uint64(right.starts[middle]), np.uint64(right.ends[middle])):
                column, term = right.columns[at], weight * right.values[at]
                if term > bars[column]:
                    place, rank = places[column], last
                    while rank and term > terms[row, place, rank - 1]:
                        terms[row, place, rank] = terms[row, place, rank - 1]
                        middles[row, place, rank] = middles[row, place, rank - 1]
                        rank -= 1
                    terms[row, place, rank], middles[row, place, rank] = term, middle
                    bars[column] = terms[row, place, last]
        for place in range(best.counts[row]):
            bars[best.columns[row, place]] = np.inf


def largest_terms(left: Lines, right: Lines, width: int, best: Best, count: int) -> Array:
    """For each of the best entries, the columns of `left` that added most to it, padded with -1."""
    middles = np.full((*best.columns.shape, count), -1, np.int32)
    terms, bars = np.zeros(middles.shape, np.float32), np.full(width, np.inf, np.float32)
    _find_terms(left, right, best, middles, (terms, np.empty(width, np.int32), bars))
    return middles
