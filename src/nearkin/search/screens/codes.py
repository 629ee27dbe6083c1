"""What the 8-bit screens share: packing columns into words, and summing over them."""

from typing import Any, Final

import numpy as np

from nearkin.compiled.decorators import inlined
from nearkin.compiled.processor import PATH
from nearkin.compiled.tiles import Array, Panel, load, store, tiled_zeros
from nearkin.compiled.vectors import Vector, float32_to_int32, int32_to_float32
from nearkin.compiled.words import WORD, widen
from nearkin.search.screens.base import MOST_COLUMNS

_HAS_SEGMENTS = not PATH.has_vnni  # whose sums are wide already

#: Words that are summed before the sum is widened.
SEGMENT: Final = 16 if _HAS_SEGMENTS else MOST_COLUMNS // WORD


def allocate_words(tiles: int, columns: int) -> Array:
    return tiled_zeros(tiles, -(-columns // WORD), np.int32)


@inlined
def put_bytes(words: Array, tile: int, column: int, whole_numbers: Vector) -> None:
    """Keep the low byte of each number as a column's code. Columns must come in order."""
    word, place = column // WORD, column % WORD
    packed = (float32_to_int32(whole_numbers) & 255) << (8 * place)
    store(words, tile, word, packed | load(words, tile, word) if place else packed)


@inlined
def _sum_over_segment(screen: Any, tile: int, probes: Any, panel: Panel, segment: int, words: int) -> Vector:
    sums = probes.start(panel, segment)
    for word in range(words):
        sums = screen.step(sums, tile, probes, panel, segment * SEGMENT + word)
    return widen(sums)


@inlined
def sum_over_words(screen: Any, tile: int, probes: Any, panel: Panel) -> Vector:
    """For each pair, the sum that the screen's ``start`` and ``step`` define."""
    words = screen.codes.shape[1]
    last = (words - 1) // SEGMENT
    total = _sum_over_segment(screen, tile, probes, panel, last, words - last * SEGMENT)
    for segment in range(last if _HAS_SEGMENTS else 0):
        total += _sum_over_segment(screen, tile, probes, panel, segment, SEGMENT)
    return int32_to_float32(total)
