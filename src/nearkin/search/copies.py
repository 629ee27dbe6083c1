"""Find identical rows, so that a search measures each only once.

No lower bound can discard a row that ties with the k-th best. Without this, a point that occurs
200,000 times would cost each nearby query 200,000 exact distances.
"""

import functools
from typing import Final, NamedTuple

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.strips import prefetch
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array
from nearkin.measures.formulas import Rows, words_of

#: As a chain of next copies, it says that no row has one.
NO_COPIES: Final = np.empty(0, np.int32)

_TASK_WORDS = 2**20
_ROWS_AHEAD = 24  # a row's slot is fetched from memory while so many others are placed


class Copies(NamedTuple):
    rows: int
    distinct: int
    following: Array  # for each row, the id of its next copy or -1; empty when all rows differ

    def distinct_ids(self) -> Array:
        """The first id of each distinct row, in order."""
        if self.distinct == self.rows:
            return np.arange(self.rows, dtype=np.int32)
        is_first = np.ones(self.rows + 1, bool)
        is_first[self.following] = False  # -1 marks the spare flag
        return np.flatnonzero(is_first[:-1]).astype(np.int32)

    def firsts(self) -> Array:
        """For each row, the id of the first row identical to it."""
        firsts = np.arange(self.rows)
        linked = np.flatnonzero(self.following >= 0)
        firsts[self.following[linked]] = linked
        while not np.array_equal(further := firsts[firsts], firsts):  # each round doubles the steps back
            firsts = further
        return firsts


@kernel
def _hash_rows(words: Array, starts: Array, factors: Array, hashes: Array) -> None:
    for row in range(len(hashes)):
        own, total = words[starts[row] : starts[row + 1]], np.uint64(0)
        for at in range(len(own)):
            total += own[at] * factors[at]
        hashes[row] = total


@inlined
def _are_equal(first: Array, second: Array) -> bool:
    differences = len(first) ^ len(second)
    for at in range(min(len(first), len(second))):
        differences |= first[at] ^ second[at]
    return differences == 0


@kernel
def _chain_copies(
    words: Array, starts: Array, hashes: Array, slots: Array, shift: np.uint64, following: Array
) -> None:
    """A slot holds an id and, in the bits to spare, more of its hash, which saves most looks at its row."""
    id_bits = 1
    while id_bits < len(hashes):
        id_bits = 2 * id_bits + 1
    for row in range(len(hashes) - 1, -1, -1):
        prefetch(slots, slots.itemsize * np.int64(hashes[max(0, row - _ROWS_AHEAD)] >> shift))
        slot, tag = (
            np.int64(hashes[row] >> shift),
            np.int64(hashes[row] >> np.uint64(8)) & (2**31 - 1 - id_bits),
        )
        following[row] = -1
        while slots[slot] >= 0:
            other = slots[slot] ^ tag
            if (
                other <= id_bits
                and hashes[other] == hashes[row]
                and _are_equal(words[starts[row] : starts[row + 1]], words[starts[other] : starts[other + 1]])
            ):
                following[row] = other
                break
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = tag | row


@functools.cache
def _random_factors(bits: int) -> Array:
    return np.frombuffer(np.random.default_rng(0).bytes(8 << bits), np.uint64)


def find_copies(rows: Rows, job: Job) -> Copies:
    """Chain together the rows that are equal bit for bit."""
    words, starts = words_of(rows)
    longest = (
        words.size // max(1, len(rows)) if isinstance(rows, np.ndarray) else np.diff(starts).max(initial=0)
    )
    factors = _random_factors(int(longest).bit_length())
    hashes = np.empty(len(rows), np.uint64)
    step = 1 + _TASK_WORDS * len(rows) // (len(words) + 1)
    job.run_slices(
        lambda part: _hash_rows(words, starts[part.start :], factors, hashes[part]), len(rows), step
    )

    slot_bits = (2 * len(rows) + 1).bit_length()
    following = np.empty(len(rows), np.int32)
    _chain_copies(
        words, starts, hashes, np.full(1 << slot_bits, -1, np.int32), np.uint64(64 - slot_bits), following
    )
    distinct = int(np.count_nonzero(following < 0))
    return Copies(len(rows), distinct, following if distinct < len(rows) else NO_COPIES)
