"""The checksums of many pages in one call. zlib's CRC, a page at a time, makes threads queue for the GIL."""

import numpy as np

from nearkin.compiled.decorators import inlined, kernel
from nearkin.compiled.tiles import Array

_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


@inlined
def _mixed(word: np.uint64) -> np.uint64:
    """No two words give the same, so damage to any one word shows."""
    word = (word ^ word >> _HALF) * _ODD
    word = (word ^ word >> _HALF) * _ODD
    return word ^ word >> _HALF


@kernel
def _add_up(words: Array, numbers: Array, sums: Array) -> None:
    for page in range(len(words)):
        total = np.uint64(numbers[page])  # so that a whole page in the wrong place fails too
        for at in range(words.shape[1]):
            total += _mixed(words[page, at] + np.uint64(at + 1) * _ODD)
        sums[page] = total


def checksums(data: bytes | Array, numbers: list[int]) -> list[int]:
    """Of equal pages that lie end to end, with these numbers. A page is a whole number of 8-byte words."""
    sums = np.empty(len(numbers), np.int64)
    if numbers:
        words = np.frombuffer(data, "<u8").reshape(len(numbers), -1)
        words.flags.writeable = False  # as it is for bytes, which spares a second compilation
        _add_up(words, np.array(numbers), sums)
    result: list[int] = sums.tolist()
    return result
