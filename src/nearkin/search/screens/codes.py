"""What the 8-bit screens share: packing columns into words, and summing over them."""

from typing import Any, Final

import numpy as np

from nearkin.compiled.decorators import inlined
from nearkin.compiled.tiles import Array, Panel, int32_panel, load, store, tiled_zeros
from nearkin.compiled.vectors import Vector, float32_to_int32, int32_to_float32
from nearkin.compiled.words import WORD, widen

#: Words that are summed in 16 bits before the sum is widened.
SEGMENT: Final = 16


def allocate_words(tiles: int, columns: int) -> Array:
    return tiled_zeros(tiles, -(-columns // WORD), np.int32)


@inlined
def put_bytes(words: Array, tile: int, column: int, whole_numbers: Vector) -> None:
    """Keep the low byte of each number as a column's code. Columns must come in order."""
    word, place = column // WORD, column % WORD
    packed = (float32_to_int32(whole_numbers) & 255) << (8 * place)
    store(words, tile, word, packed | load(words, tile, word) if place else packed)


@inlined
def sum_over_words(screen: Any, tile: int, probes: Any, panel: Panel) -> Vector:
    """For each pair, the sum that the screen's ``start`` and ``step`` define."""
    words = screen.codes.shape[1]
    total = int32_panel(0)
    for first in range(0, words, SEGMENT):
        sums = probes.start(panel, first // SEGMENT)
        for word in range(first, min(first + SEGMENT, words)):
            sums = screen.step(sums, tile, probes, panel, word)
        total += widen(sums)
    return int32_to_float32(total)
