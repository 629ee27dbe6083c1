"""One rating for each user and item, in an order that owes nothing to the order of the rows given."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.learning.recommending.ids import Ids
from nearkin.learning.recommending.lines import Lines, blocks
from nearkin.search.sorting import SCRATCH, sort_lists

#: A rating counts half as much as a user's latest once so many have followed it.
HALF_LIFE = 10

#: The time of a rating that has none. It is before any other, and finite so that ages can be taken.
LONG_AGO = -1e300

_STEPS_TO_SORT = 8


@dataclass(frozen=True)
class Ratings:
    """Users and items are positions among the ids. A value of NaN is an item seen, but not rated."""

    user_ids: Ids
    item_ids: Ids
    users: Array
    items: Array
    values: Array
    times: Array | None

    def __len__(self) -> int:
        return len(self.users)

    def take(self, rows: Array) -> Self:
        times = None if self.times is None else self.times[rows]
        return replace(
            self, users=self.users[rows], items=self.items[rows], values=self.values[rows], times=times
        )

    def settled(self, add_up: bool, new_from: int = 0) -> Self:
        """In order of user and item, with repeats added up, or else decided by the latest.

        Of repeats that no time tells apart, rows from `new_from` on prevail, and then the lowest rating.
        """
        users, items = self.users, self.items
        if ((users[1:] > users[:-1]) | ((users[1:] == users[:-1]) & (items[1:] > items[:-1]))).all():
            return self
        starts, order, keys = _grouped(users, items, len(self.user_ids))
        keys <<= 63 - len(self.item_ids).bit_length()  # the sort goes first by the top bits
        _sort_within(starts, keys, order)
        is_last = np.append(keys[1:] != keys[:-1], True)
        is_last[starts[1:] - 1] = True
        if is_last.all():
            return self.take(order)
        repeated = np.flatnonzero(~is_last | ~np.roll(is_last, 1))
        rows = order[repeated]
        values, times = self.values[rows], np.zeros(len(rows)) if self.times is None else self.times[rows]
        order[repeated] = rows[
            np.lexsort((-values, rows >= new_from, times, values == values, items[rows], users[rows]))
        ]
        kept = self.take(order[is_last])
        if add_up:
            firsts = np.flatnonzero(np.roll(is_last, 1))
            totals = np.add.reduceat(np.nan_to_num(self.values[order]), firsts)
            np.copyto(kept.values, totals, where=kept.values == kept.values)
        return kept

    def with_items(self, item_ids: Ids) -> tuple[Self, Array]:
        """These ratings over more items, and where each of those lies among them all."""
        every, old, new = self.item_ids.union(item_ids)
        return replace(self, item_ids=every, items=old[self.items]), new

    def joined(self, later: Self, add_up: bool) -> Self:
        """These and some later ones. If only one side has times, the later ones are still the later."""
        user_ids, old_users, new_users = self.user_ids.union(later.user_ids)
        item_ids, old_items, new_items = self.item_ids.union(later.item_ids)
        times = None
        if self.times is not None or later.times is not None:
            old = np.full(len(self), LONG_AGO) if self.times is None else self.times
            now = np.nextafter(old.max(), np.inf)
            times = np.concatenate((old, np.full(len(later), now) if later.times is None else later.times))
        users = np.concatenate((old_users[self.users], new_users[later.users]))
        items = np.concatenate((old_items[self.items], new_items[later.items]))
        values = np.concatenate((self.values, later.values))
        return type(self)(user_ids, item_ids, users, items, values, times).settled(add_up, len(self))


def _grouped(users: Array, items: Array, height: int) -> tuple[Array, Array, Array]:
    """Where each user's rows start once they are put together, and those rows and their items."""
    if (users[1:] >= users[:-1]).all():
        starts = np.searchsorted(users, np.arange(height + 1, dtype=users.dtype))
        return starts, np.arange(len(users)), items.astype(np.int64)
    from scipy.sparse import csc_array

    matrix = csc_array(
        (items, users, np.arange(len(users) + 1)), (height, len(users))
    ).tocsr()  # counts, not sorts
    starts, order, items = (
        np.asarray(part, np.int64) for part in (matrix.indptr, matrix.indices, matrix.data)
    )
    return starts, order, items


def _sort_within(starts: Array, keys: Array, order: Array) -> None:
    """Sort each run of keys, and `order` with them."""
    scratch = np.empty(SCRATCH, np.int64)
    for block in blocks(_STEPS_TO_SORT * np.diff(starts), threads=1):
        sort_lists(keys, order, starts[block.start : block.stop + 1], scratch)


def _count_later(lengths: Array, times: Array) -> Array:
    """For each time in rows of these lengths, none of them empty, how many in its row are later."""
    starts, order = np.append(0, np.cumsum(lengths)), np.arange(len(times))
    ages = np.repeat(np.maximum.reduceat(times, starts[:-1]), lengths) - times
    keys = np.abs(ages).view(np.int64)  # which order as the ages do
    _sort_within(starts, keys, order)
    is_first = np.diff(keys, prepend=-1) != 0
    is_first[starts[:-1]] = True
    later = np.empty(len(keys), np.int64)
    later[order] = np.maximum.accumulate(np.arange(len(keys)) * is_first) - np.repeat(starts[:-1], lengths)
    return later


def recency(lines: Lines, times: Array) -> Lines:
    """A copy of the lines, in which each value has faded by the number of later ones in its row."""
    entries, lengths = lines.entries(), lines.lengths
    later, ends = _count_later(lengths[lengths > 0], times[entries]), np.cumsum(lengths)
    values = lines.values[entries] * (HALF_LIFE / (HALF_LIFE + later))
    return Lines(ends - lengths, ends, lines.columns[entries], values.astype(np.float32))
