"""Held-out rows' nearest others, in each of the spaces that tuning tries.

The spaces differ only in how they stretch the same axes, and each is searched once, for many neighbours.
On a small table an index would not repay its build, nor could it skip much, so every pair is measured.
"""

from typing import NamedTuple

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.processor import TILE
from nearkin.compiled.threads import checkpoint
from nearkin.compiled.tiles import Array, aligned_zeros, first_lane, lane_bits, load
from nearkin.compiled.vectors import ones_in
from nearkin.learning.auto.basis import Basis, Cells
from nearkin.learning.auto.grids import DIAMETER, Grid, usual_values
from nearkin.learning.auto.spaces import Space
from nearkin.search import FixedIndex

MOST_ROWS_TO_PAIR = 30_000  # an index wins from about here, on tables of 3 columns and of 20
_MOST_VALUES_TO_PAIR = 2**25  # keeps memory small and kernel calls short
_SPARE_PLACES = 40  # sorting so many more rows costs less than narrowing the limit further
_BLOCK_QUERIES = 64
_BEYOND_ALL = 2 * DIAMETER


@inlined
def _limit(line: Array, least: int, most: int, guess: int) -> tuple[int, int]:
    """A value with `least` to `most` of a line at or below it, or more if they equal it, and that count."""
    low, high, stride = 0, _BEYOND_ALL - 1, 1 + guess // 4
    while True:
        count = 0
        for tile in range(len(line) // TILE):
            count += ones_in(lane_bits(load(line, tile, 0) <= guess)[0])
        if least <= count <= most or low == high:
            return guess, count
        # Strides double until the limit is bracketed, and then the bracket is halved.
        if count < least:
            low = guess + 1
            guess = min(guess + stride, (low + high) // 2)
        else:
            high = guess
            guess = max(guess - stride, (low + high) // 2)
        stride = min(2 * stride, DIAMETER)


@inlined
def _enlist(line: Array, tile: int, lanes: int, shortlist: Array, listed: int) -> int:
    while lanes and listed < len(shortlist):
        at = tile * TILE + first_lane(lanes)
        shortlist[listed] = np.int64(line[at]) << 32 | at
        listed, lanes = listed + 1, lanes & (lanes - 1)
    return listed


@kernel
def _shortlist(distances: Array, k: int, shortlists: Array) -> None:
    """At least the k nearest of each query, as keys that sort by distance and then by position."""
    limit = DIAMETER // 16  # each query's limit is the guess for the next
    for query in range(len(shortlists)):
        line, shortlist, listed = distances[query], shortlists[query], 0
        limit, count = _limit(line, k, len(shortlist), limit)
        # If there is no room for all the rows at the limit, the nearer ones go first.
        is_crowded = count > len(shortlist)
        for tile in range(len(line) // TILE):
            lanes = lane_bits(load(line, tile, 0) <= limit - is_crowded)[0]
            listed = _enlist(line, tile, lanes, shortlist, listed)
        for tile in range(len(line) // TILE * is_crowded):
            listed = _enlist(line, tile, lane_bits(load(line, tile, 0) == limit)[0], shortlist, listed)


class PairedLineup:
    """Rows at equal distances rank by their position among the others."""

    def __init__(self, space: Space, basis: Basis, cells: Cells, held_out: Array, others: Array) -> None:
        chart, self._lengths = space.chart(basis).from_zero(basis)
        self._queries = chart.place(cells.take(held_out)).astype(np.float32)
        self._usual = usual_values(self._queries)
        self._tiles, self._others = chart.place_in_tiles(cells, others), others

    def nearest(self, stretches: Array, k: int) -> tuple[Array, Array]:
        """The distances and numbers of each held-out row's k nearest."""
        grid = Grid.of(self._tiles, self._lengths, self._usual, stretches)
        keys = np.full((len(self._queries), k + _SPARE_PLACES), _BEYOND_ALL << 32)
        distances = aligned_zeros((_BLOCK_QUERIES, len(self._tiles) * TILE), np.int32)
        for start in range(0, len(keys), _BLOCK_QUERIES):
            checkpoint()
            block = slice(start, start + _BLOCK_QUERIES)
            grid.measure(self._queries[block], distances)
            distances[:, len(self._others) :] = _BEYOND_ALL
            _shortlist(distances, k, keys[block])
        keys.sort(axis=1)
        return (keys[:, :k] >> 32) * grid.unit, self._others[keys[:, :k] & (2**32 - 1)]


class IndexedLineup(NamedTuple):
    """The same for many rows, most of which an index can skip."""

    space: Space
    basis: Basis
    held_out: Cells
    rows: Cells  # of the others
    others: Array
    threads: int

    def nearest(self, stretches: Array, k: int) -> tuple[Array, Array]:
        chart = self.space.scaled(stretches).without_flat_axes().chart(self.basis)
        index = FixedIndex(chart.place(self.rows), "manhattan", n_jobs=self.threads)
        distances, positions = index.query(chart.place(self.held_out), k)
        return distances, self.others[positions]


def line_up(
    space: Space, basis: Basis, cells: Cells, held_out: Array, others: Array, threads: int
) -> PairedLineup | IndexedLineup:
    if len(others) <= min(MOST_ROWS_TO_PAIR, _MOST_VALUES_TO_PAIR // len(space.columns)):
        return PairedLineup(space, basis, cells, held_out, others)
    return IndexedLineup(space, basis, cells.take(held_out), cells.take(others), others, threads)
