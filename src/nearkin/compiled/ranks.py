"""Finding the least of a vector's lanes, and which lane that is, with no branch to mispredict."""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from nearkin.compiled.vectors import (
    VectorType,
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
def lane_numbers(typing: Any, like: VectorType) -> Any:
    """0, 1, 2 and so on, in an integer vector of the same type."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = like.register_type(context)
        starts = range(0, like.lanes * like.registers, like.lanes)
        return cgutils.pack_array(builder, [words(list(range(at, at + like.lanes))) for at in starts])

    return like(like), lower
