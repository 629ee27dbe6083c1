"""Finding the least of a vector's lanes, and the order of a few numbers, with no branch to mispredict."""

import functools
from collections.abc import Callable
from typing import Any, Final

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from nearkin.compiled.decorators import inlined
from nearkin.compiled.processor import TILE
from nearkin.compiled.tiles import Array, int32_tile, lane_bits, load
from nearkin.compiled.vectors import (
    Emitter,
    VectorType,
    converter,
    intrinsic,
    maximum,
    minimum,
    ones_in,
    shuffle,
    where,
)

#: The codes that are ranked at once.
GROUP: Final = 16

#: All upper bits are within it.
NO_BAR: Final = 2**31 - 1

_INFINITE = 0x7FF00000  # the upper bits of infinity
_OCTAVE = 2**20  # between the upper bits of a number and of twice that number
_GROUP_TYPE = VectorType(types.int32, GROUP, 1)

#: The upper half of each float64 lane's bits. For numbers of 0 or more, these order as the numbers do.
upper_bits = converter(
    types.int32,
    lambda builder, floats, words: shuffle(
        builder,
        builder.bitcast(floats, ir.VectorType(words.element, 2 * words.count)),
        list(range(1, 2 * words.count, 2)),
    ),
)


def _folded(builder: Any, vector: VectorType, value: Any, combine: Emitter) -> Any:
    """One register, that combines each lane of all the registers."""
    return functools.reduce(
        functools.partial(combine, builder, vector.dtype), cgutils.unpack_tuple(builder, value)
    )


def _across(builder: Any, dtype: Any, register: Any, combine: Emitter) -> Any:
    while half := register.type.count // 2:
        halves = (shuffle(builder, register, list(range(start, start + half))) for start in (0, half))
        register = combine(builder, dtype, *halves)
    return builder.extract_element(register, cgutils.int32_t(0))


def _reduction(combine: Emitter) -> Callable[..., Any]:
    def definition(typing: Any, vector: VectorType) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _across(builder, vector.dtype, _folded(builder, vector, args[0], combine), combine)

        return vector.dtype(vector), lower

    return intrinsic(definition)


#: The smallest lane and the largest, where none is NaN.
least, greatest = _reduction(minimum), _reduction(maximum)

#: The sum of float lanes. Its rounding depends on the processor, so no answer may rest on it.
summed = _reduction(lambda builder, dtype, left, right: builder.fadd(left, right))


@intrinsic
def lane_numbers(typing: Any, like: VectorType) -> Any:
    """0, 1, 2 and so on, in an integer vector of the same type."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = like.register_type(context)
        starts = range(0, like.lanes * like.registers, like.lanes)
        return cgutils.pack_array(builder, [words(list(range(at, at + like.lanes))) for at in starts])

    return like(like), lower


def _group_address(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    first = builder.gep(context.make_array(array_type)(context, builder, array).data, [start])
    return builder.bitcast(first, _GROUP_TYPE.register_type(context).as_pointer())


@intrinsic
def _load_group(typing: Any, words: Any, start: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.pack_array(
            builder, [builder.load(_group_address(context, builder, words, *args), align=4)]
        )

    return _GROUP_TYPE(words, types.intp), lower


@intrinsic
def _store_group(typing: Any, words: Any, start: Any, group: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _group_address(context, builder, words, *args[:2])
        builder.store(builder.extract_value(args[2], 0), address, align=4)

    return types.none(words, types.intp, _GROUP_TYPE), lower


@inlined
def rank(codes: Array, count: int, ranks: Array) -> None:
    """For each of so many int32 codes of 0 or more, count the lesser ones. Both arrays have whole groups."""
    for start in range(0, count, GROUP):
        own = _load_group(codes, start)
        lesser = own ^ own
        for at in range(np.uint64(count)):
            lesser += (codes[at] - own) >> 31  # the sign bit, which is quicker than a comparison's mask
        _store_group(ranks, start, lesser)


@inlined
def bar_for(wanted: int, totals: Array, tiles: int) -> int:
    """Upper bits that so many of these totals, and not many more, are within. Only speed depends on it."""
    lows, highs = int32_tile(NO_BAR), int32_tile(0)
    for tile in range(tiles):
        bits = upper_bits(load(totals, tile, 0))
        lows, highs = minimum(bits, lows), maximum(where(bits < _INFINITE, bits, highs), highs)
    if wanted == 1:
        return int(least(lows) | (TILE - 1))
    high, within = greatest(highs), tiles * TILE
    step = min(high - least(lows), 12 * _OCTAVE)
    while step > _OCTAVE >> 8 and within > wanted + wanted // 4 + 1:
        step >>= 2  # three bars are tried at once, in the time of one
        upper = middle = lower = 0
        for tile in range(tiles):
            bits = upper_bits(load(totals, tile, 0))
            upper += ones_in(lane_bits(bits <= high - step)[0])
            middle += ones_in(lane_bits(bits <= high - 2 * step)[0])
            lower += ones_in(lane_bits(bits <= high - 3 * step)[0])
        for count in (upper, middle, lower):
            high, within = (high - step, count) if count >= wanted else (high, within)
    return int(high)
