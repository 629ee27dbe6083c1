"""One rating for each user and item, in an order that owes nothing to the order of the rows given."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearkin.compiled.tiles import Array
from nearkin.learning.recommending.ids import Ids
from nearkin.learning.recommending.lines import Lines

#: A rating counts half as much as a user's latest once so many have followed it.
HALF_LIFE = 10


@dataclass(frozen=True)
class Ratings:
    """Users and items are positions among the ids. A value of NaN is an item seen, but not rated."""

    user_ids: Ids
    item_ids: Ids
    users: Array
    items: Array
    values: Array
    times: Array | None  # -inf where it is not known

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
        pairs = self.users.astype(np.int64) * len(self.item_ids) + self.items
        if (pairs[1:] > pairs[:-1]).all():
            return self
        pairs, order = _sorted(pairs)
        is_last = np.append(pairs[1:] != pairs[:-1], True)
        if is_last.all():
            return self.take(order)
        repeated = np.flatnonzero(~is_last | ~np.roll(is_last, 1))
        rows = order[repeated]
        values, times = self.values[rows], np.zeros(len(rows)) if self.times is None else self.times[rows]
        order[repeated] = rows[
            np.lexsort((-values, rows >= new_from, times, values == values, pairs[repeated]))
        ]
        kept = self.take(order[is_last])
        if add_up:
            firsts = np.flatnonzero(np.roll(is_last, 1))
            kept.values[:] = np.add.reduceat(np.nan_to_num(self.values[order]), firsts)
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
            old = np.full(len(self), -np.inf) if self.times is None else self.times
            now = np.nextafter(old.max(), np.inf)
            times = np.concatenate((old, np.full(len(later), now) if later.times is None else later.times))
        users = np.concatenate((old_users[self.users], new_users[later.users]))
        items = np.concatenate((old_items[self.items], new_items[later.items]))
        values = np.concatenate((self.values, later.values))
        return type(self)(user_ids, item_ids, users, items, values, times).settled(add_up, len(self))


def _sorted(keys: Array) -> tuple[Array, Array]:
    """Whole numbers from 0 in order, and where each was. With its place in its low bits, one sorts fastest."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        order = keys.argsort()
        return keys[order], order
    packed = keys << bits
    packed |= np.arange(len(keys))
    packed.sort()
    return packed >> bits, packed & (1 << bits) - 1


def _count_later(lengths: Array, times: Array) -> Array:
    """For each time in rows of these lengths, how many in its row are later."""
    distinct, ranks = np.unique(times, return_inverse=True)
    keys, order = _sorted(np.repeat(np.arange(len(lengths)) * len(distinct), lengths) + ranks)
    tie_ends = np.flatnonzero(np.diff(keys, append=-1)) + 1
    later = np.empty(len(keys), np.int64)
    later[order] = np.repeat(np.cumsum(lengths), lengths) - np.repeat(tie_ends, np.diff(tie_ends, prepend=0))
    return later


def recency(lines: Lines, times: Array) -> Lines:
    """A copy of the lines, in which each value has faded by the number of later ones in its row."""
    entries, ends = lines.entries(), np.cumsum(lines.lengths)
    values = lines.values[entries] * (HALF_LIFE / (HALF_LIFE + _count_later(lines.lengths, times[entries])))
    return Lines(ends - lines.lengths, ends, lines.columns[entries], values.astype(np.float32))
