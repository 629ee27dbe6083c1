"""Putting lanes in order, with no branch to mispredict."""

import functools
from collections.abc import Callable
from typing import Any, Final

from llvmlite import ir
from numba import types
from numba.core import cgutils

from nearkin.compiled.vectors import (
    Emitter,
    VectorType,
    broadcast,
    call_llvm,
    converter,
    intrinsic,
    mangled,
    maximum,
    minimum,
    shuffle,
)

#: The lanes of a short list, on every processor.
SHORT: Final = 16

_SHORT_TYPE = VectorType(types.int64, SHORT, 1)

#: The upper half of each float64 lane's bits. For numbers of 0 or more, these order as the numbers do.
upper_bits = converter(
    types.int32,
    lambda builder, floats, words: shuffle(
        builder,
        builder.bitcast(floats, ir.VectorType(words.element, 2 * words.count)),
        list(range(1, 2 * words.count, 2)),
    ),
)


def _folded(builder: Any, vector: VectorType, value: Any, combine: Emitter = minimum) -> Any:
    """One register, that combines each lane of all the registers."""
    return functools.reduce(
        functools.partial(combine, builder, vector.dtype), cgutils.unpack_tuple(builder, value)
    )


def _across(builder: Any, dtype: Any, register: Any, combine: Emitter = minimum) -> Any:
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
        return _across(builder, keys.dtype, builder.select(is_enough, folded, words(2**31 - 1)))

    return keys.dtype(keys, types.int32), lower


@intrinsic
def short_list(typing: Any, array: Any, start: Any, count: Any) -> Any:
    """Up to SHORT int64 values, then the largest int64 in the spare lanes."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = _SHORT_TYPE.register_type(context)
        first = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        counts = broadcast(builder, args[2], SHORT)
        inside = builder.icmp_signed("<", counts.type(list(range(SHORT))), counts)
        operands = builder.bitcast(first, words.as_pointer()), cgutils.int32_t(8), inside, words(2**63 - 1)
        name = f"llvm.masked.load.{mangled(words)}.p0"
        return cgutils.pack_array(builder, [call_llvm(builder, name, words, *operands)])

    return _SHORT_TYPE(array, types.intp, types.int32), lower


@intrinsic
def count_lanes(typing: Any, mask: VectorType) -> Any:
    """The true lanes of a mask of one register."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.extract_value(args[0], 0), ir.IntType(mask.lanes))
        return builder.ctpop(builder.zext(bits, cgutils.intp_t))

    return types.intp(mask), lower


@intrinsic
def lane_numbers(typing: Any, like: VectorType) -> Any:
    """0, 1, 2 and so on, in an integer vector of the same type."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = like.register_type(context)
        starts = range(0, like.lanes * like.registers, like.lanes)
        return cgutils.pack_array(builder, [words(list(range(at, at + like.lanes))) for at in starts])

    return like(like), lower
