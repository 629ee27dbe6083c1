"""The compiled scan: each held-out row's loss under each candidate subset.

Distances are whole numbers, so adding a column's terms and taking them away again are both exact.
A held-out row's distances over the current subset are summed once, and each candidate changes them by
one column. Nothing is kept from one row to the next, so memory is linear in the rows.
"""

from typing import Final, NamedTuple, Self

import numpy as np

from nearkin.compiled.decorators import inlined, kernel, record
from nearkin.compiled.processor import TILE
from nearkin.compiled.tiles import (
    Array,
    aligned_zeros,
    count_tiles,
    first_lane,
    int32_tile,
    lane_bits,
    load,
    store,
)
from nearkin.compiled.vectors import Vector, minimum, ones_in, where

#: No sum of terms exceeds this.
LONGEST: Final = 2**28
#: Where the distances of the held-out row itself and of spare lanes start: beyond every real one.
_OUT_OF_REACH: Final = 2**30


@record
class Comparison(NamedTuple):
    """One column, as one held-out row sees it. Read once, these values stay in registers."""

    cells: Array
    own: int
    widest: int
    apart: int

    def terms(self, tile: int) -> Vector:
        difference = abs(load(self.cells, tile, 0) - self.own)
        return where(difference > self.widest, self.apart, difference)


@record
class Grid(NamedTuple):
    """Columns of int32, padded to whole tiles. The held-out rows come first."""

    cells: Array  # (columns, rows)
    widest: Array  # for each column, the greatest difference that counts as it is
    apart: Array  # (columns, held-out rows): what any greater difference counts as

    def compare(self, column: int, held_out: int) -> Comparison:
        cells = self.cells[column]
        return Comparison(cells, cells[held_out], self.widest[column], self.apart[column, held_out])


class Outcomes(NamedTuple):
    """Each row's target as a vector with one entry: 1 in its class's slot, or its number in slot 0."""

    slots: Array
    amounts: Array


class Scratch(NamedTuple):
    """One thread's working memory."""

    partial: Array  # the distances over the current subset
    distances: Array  # and over a candidate
    minima: Array
    near_rows: Array
    near_distances: Array
    hits: Array  # tiles, each with a bit for its rows that are near
    votes: Array

    @classmethod
    def of(cls, outcomes: Outcomes, k: int) -> Self:
        def lanes(tiles: int) -> Array:
            return aligned_zeros((tiles * TILE,), np.int32)

        tiles = count_tiles(len(outcomes.slots))
        return cls(
            partial=lanes(tiles),
            distances=lanes(tiles),
            # With twice as many groups as seats, the bound from their minima passes about 1.4 k rows.
            minima=lanes(min(tiles, count_tiles(2 * k))),
            near_rows=lanes(tiles),
            near_distances=lanes(tiles + 1),
            hits=np.zeros((tiles, 2), np.int64),
            votes=np.zeros(outcomes.slots.max() + 1),
        )


@kernel
def fill_losses(
    grid: Grid,
    outcomes: Outcomes,
    k: int,
    subset: Array,
    changes: Array,
    first: int,
    losses: Array,
    scratch: Scratch,
) -> None:
    """Replace each NaN in `losses`, of shape (held-out rows from `first` on, `changes`)."""
    for offset in range(len(losses)):
        held_out, is_summed = first + offset, False
        for candidate, column in enumerate(changes):
            if losses[offset, candidate] == losses[offset, candidate]:
                continue
            if not is_summed:
                _sum_terms(grid, subset, held_out, len(outcomes.slots), scratch.partial)
                is_summed = True
            is_removed = False
            for member in subset:
                is_removed |= member == column
            # Each term is off by under one step, so two equal sums differ by less than this.
            slack = 2 * (len(subset) + (-1 if is_removed else 1))
            _change_column(grid.compare(column, held_out), is_removed, scratch)
            count = _gather(_kth_least(scratch.minima, len(scratch.minima), k) + slack, scratch)
            losses[offset, candidate] = _loss(outcomes, held_out, k, slack, count, scratch)


@inlined
def _sum_terms(grid: Grid, subset: Array, held_out: int, n_rows: int, partial: Array) -> None:
    for row in range(len(partial)):
        partial[row] = 0 if row < n_rows else _OUT_OF_REACH
    partial[held_out] = _OUT_OF_REACH
    for column in subset:
        comparison = grid.compare(column, held_out)
        for tile in range(len(partial) // TILE):
            store(partial, tile, 0, load(partial, tile, 0) + comparison.terms(tile))


@inlined
def _change_column(comparison: Comparison, is_removed: bool, scratch: Scratch) -> None:
    """Write a candidate's distances, and the least in each of some disjoint groups of rows.

    The k-th least of those minima is no less than the k-th least distance, and costs no branch to find.
    """
    tiles, groups = len(scratch.partial) // TILE, len(scratch.minima) // TILE
    for group in range(groups):
        least = int32_tile(_OUT_OF_REACH)
        for tile in range(group * tiles // groups, (group + 1) * tiles // groups):
            partial, terms = load(scratch.partial, tile, 0), comparison.terms(tile)
            distances = partial - terms if is_removed else partial + terms
            store(scratch.distances, tile, 0, distances)
            least = minimum(least, distances)
        store(scratch.minima, group, 0, least)


@inlined
def _gather(bound: int, scratch: Scratch) -> int:
    """List the rows within the bound, and return their number."""
    # Tiles with any such row are listed first, since a branch for each tile would often be mispredicted.
    count = hits = 0
    for tile in range(len(scratch.distances) // TILE):
        bits = lane_bits(load(scratch.distances, tile, 0) <= bound)[0]
        scratch.hits[np.uint64(hits), 0], scratch.hits[np.uint64(hits), 1] = tile, bits
        hits += bits != 0
    for hit in range(hits):
        tile, bits = scratch.hits[hit, 0], scratch.hits[hit, 1]
        while bits:
            row = tile * TILE + first_lane(bits)
            scratch.near_rows[count], scratch.near_distances[count] = row, scratch.distances[row]
            count += 1
            bits &= bits - 1
    for spare in range(count, count + TILE):
        scratch.near_distances[spare] = _OUT_OF_REACH
    return count


@inlined
def _kth_least(values: Array, count: int, k: int) -> int:
    """Bisect for a limit with k values within it, and return the greatest of those."""
    low, high = _OUT_OF_REACH, 0
    for at in range(count):
        low, high = min(low, values[at]), max(high, values[at])
    while low < high:
        middle, within = (low + high) // 2, 0
        for tile in range((count + TILE - 1) // TILE):
            within += ones_in(lane_bits(load(values, tile, 0) <= middle)[0])
        low = middle + 1 if within <= k else low
        high = middle if within >= k else high
    kth = 0
    for at in range(count):
        kth = max(kth, values[at] if values[at] <= high else 0)
    return kth


@inlined
def _loss(outcomes: Outcomes, held_out: int, k: int, slack: int, count: int, scratch: Scratch) -> float:
    """Return the squared error of the vote, in which the rows tied at the k-th place share what is left."""
    distances, votes = scratch.near_distances, scratch.votes
    kth = _kth_least(distances, count, k)
    nearer = voters = 0
    for at in range(count):
        nearer += distances[at] < kth - slack
        voters += distances[at] <= kth + slack
    share = (k - nearer) / (voters - nearer)
    for at in range(count):
        row = scratch.near_rows[at]
        weight = 1.0 if distances[at] < kth - slack else share * (distances[at] <= kth + slack)
        votes[outcomes.slots[row]] += weight * outcomes.amounts[row]
    votes[outcomes.slots[held_out]] -= k * outcomes.amounts[held_out]
    total = 0.0
    for slot in range(len(votes)):
        total += votes[slot] * votes[slot]
        votes[slot] = 0.0
    return total / (k * k)
