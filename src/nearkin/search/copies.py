"""Find identical rows, so that a search measures each only once.

No lower bound can discard a row that ties with the k-th best. Without this, a point that occurs
200,000 times would cost each nearby query 200,000 exact distances.
"""

from typing import Final, NamedTuple

import numpy as np

from nearkin.compiled.decorators import kernel
from nearkin.compiled.threads import Job
from nearkin.compiled.tiles import Array

#: As a chain of next copies, it says that no row has one.
NO_COPIES: Final = np.empty(0, np.int32)

_TASK_WORDS = 2**20


class Copies(NamedTuple):
    distinct: Array  # the first id of each distinct row, in order
    following: Array  # for each row, the id of its next copy or -1; empty when all rows differ


@kernel
def _hash_rows(words: Array, factors: Array, hashes: Array) -> None:
    for row in range(len(words)):
        total = np.uint64(0)
        for column in range(len(factors)):
            total += words[row, column] * factors[column]
        hashes[row] = total


@kernel
def _chain_copies(words: Array, hashes: Array, slots: Array, shift: np.uint64, following: Array) -> None:
    for row in range(len(words) - 1, -1, -1):
        slot = np.int64(hashes[row] >> shift)
        while slots[slot] >= 0:
            other = slots[slot]
            if hashes[other] == hashes[row]:
                differences = 0
                for column in range(words.shape[1]):
                    differences |= words[row, column] ^ words[other, column]
                if differences == 0:
                    break
            slot = (slot + 1) & (len(slots) - 1)
        following[row] = slots[slot]
        slots[slot] = row


def find_copies(rows: Array, job: Job) -> Copies:
    """Chain together the rows that are equal bit for bit."""
    words = rows.view(np.uint32)
    factors = np.frombuffer(np.random.default_rng(0).bytes(8 * words.shape[1]), np.uint64)
    hashes = np.empty(len(rows), np.uint64)
    step = max(1, _TASK_WORDS // words.shape[1])
    job.run(lambda at: _hash_rows(words[at : at + step], factors, hashes[at:]), range(0, len(rows), step))

    slot_bits = (2 * len(rows)).bit_length()
    following = np.empty(len(rows), np.int32)
    _chain_copies(words, hashes, np.full(1 << slot_bits, -1, np.int32), np.uint64(64 - slot_bits), following)
    is_first = np.ones(len(rows), bool)
    is_first[following[following >= 0]] = False
    distinct = np.flatnonzero(is_first).astype(np.int32)
    return Copies(distinct, following if len(distinct) < len(rows) else NO_COPIES)


def first_copies(following: Array, rows: int) -> Array:
    """For each row, the id of the first row identical to it."""
    firsts = np.arange(rows)
    linked = np.flatnonzero(following >= 0)
    firsts[following[linked]] = linked
    while not np.array_equal(further := firsts[firsts], firsts):  # each round doubles the steps taken back
        firsts = further
    return firsts
