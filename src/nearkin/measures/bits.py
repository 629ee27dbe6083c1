"""Rows of 0 and 1 as packed words, and distances from the four counts of two such rows.

A packed row is 64-bit words, then its number of ones. So one count of shared ones gives all four.
"""

from typing import Any, Final, NamedTuple

import numpy as np

from nearkin.compiled.decorators import inlined, record
from nearkin.compiled.strips import number, single
from nearkin.compiled.tiles import Array, int64_tile, load
from nearkin.compiled.vectors import Vector, count_ones, count_to_float64, maximum, ones_in
from nearkin.measures.formulas import ASK_AGAIN
from nearkin.measures.sparse import SparseFormula, SparseRows

WORD_BITS = 64
_SHORT_COUNT = 2**15


class Odds(NamedTuple):
    """What an agreement and a difference each count for."""

    agreement: float = 1.0
    difference: float = 1.0


#: Asks for the number of differences, in place of their share.
COUNT: Final = Odds(agreement=0.0)


@inlined
def share(agreements: Vector, differences: Vector, agreement: float, difference: float) -> Vector:
    """The weighted share of differences, with 0 for 0 / 0."""
    if not agreement:
        return differences
    return maximum(difference * differences / (agreement * agreements + difference * differences), 0.0)


@record
class CountsFormula(NamedTuple):
    """The share of differences among the columns that count, unless a measure has its own ``from_counts``.

    That must not rise as a column that differs comes to agree.
    """

    bits: int
    odds: Odds = Odds()
    zeros_agree: float = 0.0  # 1 if a shared 0 is an agreement
    zeros_differ: float = 0.0  # 1 if it is a difference

    def from_counts(self, both: Vector, only_x: Vector, only_y: Vector, neither: Vector) -> Vector:
        differences = only_x + only_y + self.zeros_differ * neither
        return share(both + self.zeros_agree * neither, differences, self.odds[0], self.odds[1])

    def from_ones(self, both: Vector, in_x: Vector, in_y: Vector) -> Vector:
        return self.from_counts(both, in_x - both, in_y - both, (self.bits - in_x) - (in_y - both))

    def cost(self, columns: int) -> float:
        return 8 + columns

    def distance(self, x: Array, y: Array) -> float:
        both = 0
        for word in range(len(x) - 1):
            both += ones_in(x[word] & y[word])
        return float(number(self.from_ones(single(both), single(x[-1]), single(y[-1]))))

    def tile_distances(self, x: Array, rows: Array, tile: int) -> Vector:
        both = int64_tile(0)
        for word in range(len(x) - 1):
            both += count_ones(load(rows, tile, word) & x[word])
        return self.from_ones(count_to_float64(both), count_to_float64(load(rows, tile, len(x) - 1)), x[-1])


@inlined
def count_flags(x: Array, y: Array) -> tuple[int, int, int, bool]:
    """The ones that two plain rows share, those in each, and whether all the other values are 0."""
    both, in_x, in_y, others = 0, 0, 0, False
    for start in range(0, len(x), _SHORT_COUNT):  # narrow counts fill four times as many lanes
        xs, ys = x[start : start + _SHORT_COUNT], y[start : start + _SHORT_COUNT]
        shared = of_x = of_y = np.uint16(0)
        for at in range(len(xs)):
            is_in_x, is_in_y = xs[at] == 1, ys[at] == 1
            shared = np.uint16(shared + np.uint16(is_in_x & is_in_y))
            of_x, of_y = np.uint16(of_x + np.uint16(is_in_x)), np.uint16(of_y + np.uint16(is_in_y))
            others |= (is_in_x != (xs[at] != 0)) | (is_in_y != (ys[at] != 0))
        both, in_x, in_y = both + int(shared), in_x + int(of_x), in_y + int(of_y)
    return both, in_x, in_y, not others


@record
class UnpackedCounts(NamedTuple):
    """For one pair of plain rows, which is quicker to count than to pack."""

    counts: CountsFormula

    def cost(self, columns: int) -> float:
        return columns

    def distance(self, x: Array, y: Array) -> float:
        both, in_x, in_y, are_flags = count_flags(x, y)
        if not are_flags:
            return ASK_AGAIN
        return float(number(self.counts.from_ones(single(both), single(in_x), single(in_y))))


@record
class SparseCounts(SparseFormula):
    """Every entry is 1, and a size is the number of them."""

    def from_total(self, total: Vector, size: float, sizes: Vector, error: float) -> Vector:
        return self.inner.from_ones(total, sizes, size)


def with_counts(rows: SparseRows) -> SparseRows:
    return rows.holding(rows.entries.values, rows.lengths.astype(np.float64))


def as_flags(data: Any) -> Array | None:
    """An array of whole numbers as it is, if all are 0 or 1. As floats it would be several times larger."""
    if type(data) is not np.ndarray or data.ndim != 2 or data.dtype.kind not in "biu" or not data.size:
        return None
    return data if data.dtype == bool or data.view(data.dtype.str.replace("i", "u")).max() <= 1 else None


def as_words(packed: Array) -> Array:
    """From rows of bytes."""
    words = np.zeros((len(packed), -(-packed.shape[1] // 8) + 1), np.uint64)
    words.view(np.uint8)[:, : packed.shape[1]] = packed
    words[:, -1] = np.einsum("ij->i", np.bitwise_count(words), dtype=np.uint32)
    return words.view(np.int64)


def pack(flags: Array) -> Array:
    return as_words(np.packbits(flags if flags.itemsize == 1 else flags != 0, axis=1))


def unpack(words: Array, bits: int) -> Array:
    return np.unpackbits(words.view(np.uint8), axis=1, count=bits)
