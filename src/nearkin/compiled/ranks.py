"""Putting lanes in order, with no branch to mispredict."""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from nearkin.compiled.vectors import (
    VectorType,
    broadcast,
    converter,
    intrinsic,
    minimum,
    shuffle,
)

#: The upper half of each float64 lane's bits. For numbers of 0 or more, these order as the numbers do.
upper_bits = converter(
    types.int32,
    lambda builder, floats, words: shuffle(
        builder,
        builder.bitcast(floats, ir.VectorType(words.element, 2 * words.count)),
        list(range(1, 2 * words.count, 2)),
    ),
)


def _folded(builder: Any, vector: VectorType, value: Any) -> Any:
    """One register, of the least in each lane of all the registers."""
    return functools.reduce(
        functools.partial(minimum, builder, vector.dtype), cgutils.unpack_tuple(builder, value)
    )


def _least(builder: Any, dtype: Any, register: Any) -> Any:
    while half := register.type.count // 2:
        halves = (shuffle(builder, register, list(range(start, start + half))) for start in (0, half))
        register = minimum(builder, dtype, *halves)
    return builder.extract_element(register, cgutils.int32_t(0))


@intrinsic
def least(typing: Any, vector: VectorType) -> Any:
    """The smallest lane, where none is NaN."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _least(builder, vector.dtype, _folded(builder, vector, args[0]))

    return vector.dtype(vector), lower


@intrinsic
def about_kth_least(typing: Any, keys: VectorType, k: Any) -> Any:
    """A key with at least k of these distinct int32 keys at or below it, and seldom many more.

    It is the k-th among the least of each lane, so k is at most the lanes of one register.
    """

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        folded = _folded(builder, keys, args[0])
        lanes, words = folded.type.count, folded.type
        ranks = words(1)
        for turn in range(1, lanes):
            others = shuffle(builder, folded, [(lane + turn) % lanes for lane in range(lanes)])
            ranks = builder.add(ranks, builder.zext(builder.icmp_signed("<=", others, folded), words))
        is_enough = builder.icmp_signed(">=", ranks, broadcast(builder, args[1], lanes))
        return _least(builder, keys.dtype, builder.select(is_enough, folded, words(2**31 - 1)))

    return keys.dtype(keys, types.int32), lower


@intrinsic
def lane_numbers(typing: Any, like: VectorType) -> Any:
    """0, 1, 2 and so on, in an integer vector of the same type."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = like.register_type(context)
        starts = range(0, like.lanes * like.registers, like.lanes)
        return cgutils.pack_array(builder, [words(list(range(at, at + like.lanes))) for at in starts])

    return like(like), lower
