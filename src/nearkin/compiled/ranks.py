"""Finding the least of a vector's lanes, and which lane that is, with no branch to mispredict."""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from nearkin.compiled.vectors import (
    Emitter,
    VectorType,
    converter,
    intrinsic,
    maximum,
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
def lane_numbers(typing: Any, like: VectorType) -> Any:
    """0, 1, 2 and so on, in an integer vector of the same type."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = like.register_type(context)
        starts = range(0, like.lanes * like.registers, like.lanes)
        return cgutils.pack_array(builder, [words(list(range(at, at + like.lanes))) for at in starts])

    return like(like), lower
